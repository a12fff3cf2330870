// Sorts a binary classifier's scores, for the areas under its ROC and precision-recall curves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "headrace/results.h"
#include "kernels/external_sort.h"

namespace headrace {

/// The total weight of the positive and of the negative rows that share one group and one score.
struct ScoreLevel {
  size_t group = 0;
  float score = 0;
  double positive = 0;
  double negative = 0;

  void fields(auto& archive) { archive(group, score, positive, negative); }
};

/// Visits each group's levels, the highest score first.
using ScoreWalk = std::function<void(const std::function<void(const ScoreLevel&)>&)>;

/// The levels of a binary classifier's scores, exactly, for any number of rows.
class SortedScores {
 public:
  static constexpr int kGroupBits = 10;

  /// Reserves spare memory from the budget, up to enough for `rows` rows. With groups, weights keep only 14 bits.
  SortedScores(Context& context, uint64_t rows, bool has_groups = false)
      : rows_(context, rows, "scoring"), shift_(has_groups ? kGroupBits : 0) {}

  void add(float score, bool positive, float weight, size_t group = 0);
  void make_room(size_t rows) { rows_.make_room(rows); }
  /// Returns a walk over the levels, which is valid as long as this object lives.
  [[nodiscard]] ScoreWalk walk();

 private:
  ExternalSort<uint64_t> rows_;
  const int shift_;
};

/// One group's levels, in a form that can be sent and merged. Once there are more than `capacity`, the levels within
/// each interval of `width` are combined at their lowest score.
struct LevelSketch {
  uint64_t capacity = 0;
  double width = 0;
  std::vector<ScoreLevel> levels;

  /// Levels must be added from the highest score to the lowest.
  void add(const ScoreLevel& level);
  void merge(const LevelSketch& other);
  [[nodiscard]] ScoreWalk walk() const;
  void fields(auto& archive) { archive(capacity, width, levels); }
};

/// The areas under the ROC curve and the precision-recall curve.
struct Areas {
  double roc = 0;
  double precision_recall = 0;  ///< Average precision.
  double positive_share = 0;    ///< The average precision of a constant.
  std::vector<TradeOff> curve;  ///< It is empty unless there is just one group.

  void fields(auto& archive) { archive(roc, precision_recall, positive_share, curve); }
};

/// Returns each group's areas. They are NaN for a group that lacks one of the classes.
[[nodiscard]] std::vector<Areas> areas_of(const ScoreWalk& walk, size_t groups = 1);

}  // namespace headrace
