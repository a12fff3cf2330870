#include "metrics/coverage_metric.h"
#include <algorithm>

namespace headrace {

void CoverageMetric::add(const ScoredBatch& batch) {
  const size_t count = levels_.size();
  for (size_t r = 0; r < batch.rows.rows; ++r) {
    const RowScore& score = batch.scores[r];
    const double weight = batch.rows.weights[r];
    const float label = batch.rows.labels[r];
    weight_ += weight;
    if (score.quantiles_below < count && (count == 1 || score.quantiles_up_to > 0)) covered_ += weight;
    if (label <= constants_.back() && (count == 1 || label >= constants_.front())) constant_covered_ += weight;
    for (size_t k = score.quantiles_below; k < count; ++k) at_or_below_[k] += weight;
  }
}

void CoverageMetric::merge_sums(const CoverageMetric& other) {
  weight_ += other.weight_;
  covered_ += other.covered_;
  constant_covered_ += other.constant_covered_;
  std::ranges::transform(at_or_below_, other.at_or_below_, at_or_below_.begin(), std::plus());
}

void CoverageMetric::finish(Scores& scores) const {
  scores.add("coverage", covered_ / weight_, constant_covered_ / weight_);
  for (size_t k = 0; k < levels_.size() && weight_ > 0; ++k)
    scores.quantile_shares.emplace_back(levels_[k], at_or_below_[k] / weight_);
}

}  // namespace headrace
