#pragma once

#include "runtime/external_sort.h"

namespace headrace {

/// Exact ranking scores of a binary classifier, for any number of rows.
class Ranking {
 public:
  static constexpr int kGroupBits = 10;

  /// Takes what the budget has to spare, up to the room for `rows`. With groups, weights keep only 14 bits.
  Ranking(Context& context, uint64_t rows, bool has_groups = false)
      : rows_(context, rows, "scoring"), shift_(has_groups ? kGroupBits : 0) {}

  void add(float score, bool positive, float weight, size_t group = 0);

  /// The rows of one group that have one score.
  struct Level {
    size_t group = 0;
    float score = 0;
    double positive = 0;
    double negative = 0;
  };
  /// Visits each group's levels, the highest score first.
  void descend(const std::function<void(const Level&)>& visit);

  struct Areas {
    double roc = 0;
    double precision_recall = 0;  ///< Average precision.
  };
  /// For each group. NaN unless it has both classes.
  [[nodiscard]] std::vector<Areas> areas(size_t groups = 1);

 private:
  ExternalSort rows_;
  const int shift_;
};

}  // namespace headrace
