// The Binder applies fitted transforms to blocks, and writes the resulting features, labels and weights.
#pragma once

#include <optional>

#include "kernels/column_access.h"
#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// Says where a block's rows go in the output: run i of `granule` rows starts at `starts[i]`. `granule` is 1, kGranule
/// or kMaxBlockRows. With kGranule, whole runs must start at multiples of kGranule.
struct Placement {
  size_t granule = kMaxBlockRows;
  std::span<const uint32_t> starts;
};

/// How to fill in labels and weights.
struct LabelBinding {
  const Target* target = nullptr;  ///< If this is null, no labels are written.
  std::string weight;              ///< The weight column. If it is empty, every row has a weight of 1.
  double weight_unit = 1;
  std::vector<float> class_weights;  ///< If given, each row's weight is multiplied by that of its class.
  /// Columns whose keys are wanted, as ColumnAccess::keys gives them. The low and the high 32 bits of each key fill two
  /// extra slot columns.
  std::vector<std::string> keys;
  /// Whether the rows are for scores, instead of for learning. A label with an exposure is then not turned into a rate.
  bool is_for_scores = false;
  /// If it is set, the rows that share this column come one after another, as lists. It must be the first of `keys`.
  std::string lists;

  // A scan takes these from its dataset's rule.
  LabelAliases aliases;
  std::string exposure;
  double exposure_power = 1;

  /// The exposures, or else the lists' starts, fill an extra dense column.
  [[nodiscard]] FeatureShape extend(FeatureShape shape) const {
    shape.tables.insert(shape.tables.end(), 2 * keys.size(), 0);
    if (!exposure.empty() || !lists.empty()) ++shape.dense;
    return shape;
  }
};

/// Returns the bits of a row's key from `LabelBinding::keys`. `tables` is the number of the model's own tables.
inline uint64_t key_bits(const Features& rows, size_t tables, size_t key, size_t row) {
  const size_t low = tables + 2 * key;
  return uint64_t{rows.slot_column(low + 1)[row]} << 32 | rows.slot_column(low)[row];
}

/// Applies transforms to the blocks of one table. Training and prediction both go through it. Use one Binder for each
/// thread.
class Binder {
 public:
  /// `schema` describes the blocks. An input that it lacks is missing in every row.
  Binder(const Kernels& kernels, const Transforms& transforms, const Schema& schema, const LabelBinding& labels = {});

  /// Writes the features of `rows`. `values` must have room for the block's sparse values.
  void bind(const Block& block, RowList rows, const Placement& placement, const Features& out, SparseValue* values);

 private:
  [[nodiscard]] static ColumnView column(const Block& block, std::optional<size_t> index) {
    return index ? block.columns[*index] : ColumnView{};
  }
  /// Fills `taken_` with the listed rows of each input.
  void take_inputs(const Block& block, RowList rows);
  /// Returns an input from `taken_`, with its stand-ins turned into missing values. The view is valid until the next
  /// call.
  [[nodiscard]] ColumnView without_stand_ins(uint32_t input, size_t rows);
  [[nodiscard]] const uint32_t* hashes_of(const CategoryFeature& feature, size_t rows);
  void bind_numbers(size_t rows, const Placement& placement, const Features& out);
  void bind_categories(size_t rows, const Placement& placement, const Features& out);
  void bind_sparse(const Block& block, RowList rows, const Placement& placement, const Features& out,
                   SparseValue* values);
  void bind_key(size_t index, const Block& block, RowList rows, const Placement& placement, const Features& out);
  void bind_labels(const Block& block, RowList rows, const Placement& placement, const Features& out);

  const Kernels& kernels_;
  const Transforms& transforms_;
  std::vector<std::optional<size_t>> inputs_;
  std::vector<const InputRule*> rules_;  ///< The rule of each input.
  std::optional<size_t> target_;
  std::optional<size_t> weight_;
  std::vector<std::optional<size_t>> keys_;
  std::optional<size_t> exposure_;
  std::optional<double> exposure_power_;  ///< It is set if labels are to be turned into rates.
  std::vector<float> class_weights_;
  std::optional<LabelCoder> coder_;
  double weight_unit_;
  ColumnAccess access_;
  std::vector<ColumnView> taken_;  ///< Each input that is not sparse, with only the chosen rows.
  std::vector<uint64_t> taken_cells_;
  std::array<std::array<float, kMaxBlockRows>, 3> floats_{};
  std::array<uint32_t, kMaxBlockRows> slots_{};
  std::array<uint32_t, kMaxBlockRows> hashes_{};
  std::array<double, kMaxBlockRows> numbers_{};
};

}  // namespace headrace
