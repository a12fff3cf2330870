// The inputs that trees split on: a row's own features, and others that are learned from the labels of other rows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/linear/linear_layout.h"
#include "learners/trees/forest.h"
#include "prep/vocabulary.h"

namespace headrace::trees {

/// Two or three categories, taken together as one. Columns of whole numbers may be among them, since those are often
/// codes.
struct CategoryCross {
  /// A row's hash is the sum of each category's id times its factor, which ONNX can compute too. These
  /// factors (Martin Roberts's R3 sequence) spread small ids so evenly that few of them collide.
  static constexpr std::array<uint32_t, 3> kFactors{0xd1b54a33, 0xabc98389, 0x8cb92ba7};

  /// A number's id is its distance from minus this limit, which is the id of a missing one. It is clipped to stay
  /// within the limit.
  static constexpr float kNumberLimit = 0x1p23F;

  std::vector<uint32_t> tables;
  std::vector<uint32_t> numbers;
  uint32_t slots = 0;
  /// The hashes that have the first slots to themselves, with their lowest bit set. All others share the rest. So a
  /// value that is new seldom passes for a known one.
  Vocabulary known;

  [[nodiscard]] uint32_t shared_slots() const { return slots - static_cast<uint32_t>(known.keys.size()); }
  void fields(auto& archive) { archive(tables, numbers, slots, known); }
};

/// What a statistic averages: a regression's label, or whether the label is one class. It is standardised.
struct LabelScore {
  static constexpr float kAnyNumber = -1;

  float of_class = kAnyNumber;
  float mean = 0;
  float unit = 1;

  [[nodiscard]] float operator()(float label) const {
    const float value = of_class == kAnyNumber ? label : static_cast<float>(label == of_class);
    return (value - mean) * unit;
  }
  void fields(auto& archive) { archive(of_class, mean, unit); }
};

/// Gives each value of a category or a cross its share of the rows, and its mean of each LabelScore. A training row
/// gets them from the rows before it, so they hold nothing of its own label (Prokhorenkova et al., 2018).
struct Statistic {
  uint32_t table = 0;  ///< The crosses are numbered after the categories.
  float prior = 1;     ///< The means shrink as if this many more rows had the overall mean.

  void fields(auto& archive) { archive(table, prior); }
};

/// How the linear start sees a number: clipped, and then standardised.
struct LinearNumber {
  float low = 0;
  float high = 0;
  float mean = 0;
  float unit = 0;

  void fields(auto& archive) { archive(low, high, mean, unit); }
};

/// Says which inputs there are.
struct InputPlan {
  std::vector<std::vector<uint32_t>> sparse_slots;  ///< For each sparse feature, the slots that are inputs.
  std::vector<CategoryCross> crosses;
  /// For each category, each slot's id in crosses. A list is empty while slots are their own ids, which they are until
  /// an update adds some.
  std::vector<std::vector<uint32_t>> cross_ids;
  std::vector<LabelScore> scores;
  std::vector<Statistic> statistics;
  /// The trees start from the margins of a linear model, which are inputs too.
  bool has_linear_start = false;
  std::vector<LinearNumber> linear_numbers;

  /// Returns the plan in which the inputs are the features, and nothing else.
  [[nodiscard]] static InputPlan of_features(const FeatureShape& shape);
  [[nodiscard]] bool learns() const { return has_linear_start || !statistics.empty(); }
  /// Returns the memory of the `Inputs` that follow this plan.
  [[nodiscard]] uint64_t bytes(const FeatureShape& shape) const;
  /// Removes the linear start, and the crosses that only it used.
  void drop_linear_start();
  /// Throws Corrupt unless the plan fits the shape.
  void validate(const FeatureShape& shape) const;
  void fields(auto& archive) {
    archive(sparse_slots, crosses, cross_ids, scores, statistics, has_linear_start, linear_numbers);
  }
};

/// What the statistics and the linear start have learned.
struct InputTables {
  /// The places within a slot's totals. There is a sum for each LabelScore.
  enum Total : uint8_t { kRows, kWeight, kFirstSum };

  std::vector<double> rows;   ///< The rows that each statistic has seen.
  std::vector<float> totals;  ///< For each statistic in turn, the totals of each slot.
  std::vector<float> weights;
  std::vector<uint8_t> optimizer_state;  ///< For each weight, its AdaGrad sum as `pack_log_byte` gives it.

  [[nodiscard]] uint64_t bytes() const {
    return (totals.size() + weights.size()) * sizeof(float) + optimizer_state.size();
  }
  void fields(auto& archive) { archive(rows, totals, weights, optimizer_state); }
};

/// Computes the inputs of rows, as a column of floats for each. In order, they are the numbers, each category's slot,
/// the chosen sparse slots, the linear start's margins, and each statistic's share and means.
class Inputs {
 public:
  Inputs(FeatureShape shape, size_t outputs, InputPlan plan);

  [[nodiscard]] const FeatureShape& shape() const { return shape_; }
  [[nodiscard]] const InputPlan& plan() const { return plan_; }
  /// The layout of the linear start. Its shape is that of `extend`'s result.
  [[nodiscard]] const LinearLayout& linear() const { return linear_; }
  [[nodiscard]] size_t outputs() const { return linear_.outputs(); }

  [[nodiscard]] size_t first_table() const { return shape_.dense / 2; }
  [[nodiscard]] size_t first_sparse() const { return first_table() + shape_.tables.size(); }
  [[nodiscard]] size_t first_margin() const { return first_margin_; }
  /// Returns the input of a statistic's share, which its means follow.
  [[nodiscard]] size_t first_of_statistic(size_t index) const {
    return first_margin_ + (plan_.has_linear_start ? outputs() : 0) + index * (1 + plan_.scores.size());
  }
  [[nodiscard]] size_t width() const { return first_of_statistic(plan_.statistics.size()); }
  /// Returns the feature that an input comes from. The features are the inputs before `first_margin`, then each cross,
  /// and last the linear start.
  [[nodiscard]] size_t feature_of(size_t input) const;
  /// Returns the number of slots of each input, which is 0 unless it is a category.
  [[nodiscard]] std::vector<uint32_t> categories() const;

  [[nodiscard]] uint32_t slots_of(const Statistic& statistic) const { return linear_.shape().tables[statistic.table]; }
  [[nodiscard]] size_t totals_per_slot() const { return InputTables::kFirstSum + plan_.scores.size(); }
  /// Returns where a statistic starts in `InputTables::totals`.
  [[nodiscard]] size_t first_total(size_t index) const { return first_totals_[index]; }
  [[nodiscard]] size_t total_count() const { return first_totals_.back(); }
  [[nodiscard]] size_t weight_count() const { return plan_.has_linear_start ? linear_.size() : 0; }

  [[nodiscard]] uint64_t table_bytes() const {
    return total_count() * sizeof(float) + weight_count() * (sizeof(float) + 1);
  }

  /// Writes every input of rows that were not learned from. `extended` gets the result of `extend`, if that is needed.
  void write_all(const InputTables& tables, const Features& rows, const Features& extended,
                 const Outputs& inputs) const;
  /// Writes the numbers, slots and sparse values.
  void write_features(const Features& rows, const Outputs& inputs) const;
  /// Copies the rows, with their crosses as more categories, and their numbers as the linear start sees them.
  void extend(const Features& rows, const Features& extended) const;
  /// Writes the linear start's margins. Its weights lie `step` floats apart.
  void write_margins(const float* weights, size_t step, const Features& extended, const Outputs& inputs) const;
  void write_statistics(const InputTables& tables, const Features& extended, const Outputs& inputs) const;
  /// Writes one statistic for slots that have not been counted.
  void write_statistic(const InputTables& tables, size_t index, std::span<const uint32_t> slots,
                       const Outputs& out) const;
  /// Writes one statistic for each row in turn, and then adds that row to it. If the rows `are_counted` already, each
  /// gets its share of all other rows. In a ranking, the rows of a list do not see each other's labels.
  void learn_statistic(InputTables& tables, size_t index, const Features& extended, bool are_counted,
                       const Outputs& inputs) const;
  /// Adds the rows to one statistic's counts, but not to its means.
  void count_rows(InputTables& tables, size_t index, const Features& extended) const;

  /// Returns the columns of `inputs` that start at `first`.
  [[nodiscard]] static Outputs columns(const Outputs& inputs, size_t first, size_t count) {
    return {inputs[first], inputs.stride, count};
  }
  [[nodiscard]] uint64_t bytes() const { return plan_.bytes(shape_); }

 private:
  FeatureShape shape_;
  InputPlan plan_;
  LinearLayout linear_;
  size_t first_margin_;
  std::vector<size_t> first_totals_{0};
  /// For each slot of each sparse feature: 0, or 1 more than its place in `sparse_slots`.
  std::vector<std::vector<uint16_t>> sparse_places_;
};

void cross_hashes(const CategoryCross& cross, std::span<const std::vector<uint32_t>> ids, const Features& rows,
                  uint32_t* hashes);
/// Writes each row's slot in a cross.
void cross_slots(const CategoryCross& cross, std::span<const std::vector<uint32_t>> ids, const Features& rows,
                 uint32_t* slots);

}  // namespace headrace::trees
