#pragma once

#include <optional>

#include "headrace/results.h"
#include "learn/loss.h"
#include "learn/ranking.h"
#include "prep/target.h"

namespace headrace {

/// Sums over scored rows. Merge them in row order.
struct ScoreSums {
  uint64_t rows = 0;
  double weight = 0;
  double loss = 0;  ///< Log loss, or squared error.
  double baseline_loss = 0;
  double merit = 0;  ///< Right answers, or absolute error.
  double baseline_merit = 0;
  Moments label;

  /// Rows whose label training never saw are left out.
  [[nodiscard]] static ScoreSums of(const Target& target, const Features& rows, const Outputs& margins);
  void merge(const ScoreSums& other);
};

/// `ranking` holds the same rows, for a binary task. Scores that the rows cannot define are left out.
[[nodiscard]] Scores make_scores(const Target& target, const ScoreSums& sums, std::optional<Ranking>& ranking);

}  // namespace headrace
