#pragma once

#include "runtime/external_sort.h"

namespace headrace {

/// Exact ranking scores of a binary classifier, for any number of rows.
class Ranking {
 public:
  /// Takes what the budget has to spare, up to the room for `rows`.
  Ranking(Context& context, uint64_t rows) : rows_(context, rows, "scoring") {}

  void add(float score, bool positive, float weight);

  /// Calls `visit(score, positive weight, negative weight)` for each distinct score, the highest first.
  void descend(const std::function<void(float, double, double)>& visit);

  struct Areas {
    double roc = 0;
    double precision_recall = 0;  ///< Average precision.
  };
  /// NaN unless both classes occur.
  [[nodiscard]] Areas areas();

 private:
  ExternalSort rows_;
};

}  // namespace headrace
