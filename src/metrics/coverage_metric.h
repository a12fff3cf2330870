#pragma once

#include <vector>
#include "metrics/metric.h"

namespace headrace {

/// Measures the share of the labels from the lowest quantile to the highest or, if there is only one, at or below it.
class CoverageMetric final : public MetricOf<CoverageMetric> {
 public:
  explicit CoverageMetric(const MetricSpec& spec)
      : levels_(spec.target.quantiles), constants_(spec.target.constant_margins), at_or_below_(levels_.size()) {}

  void add(const ScoredBatch& batch) override;
  void merge_sums(const CoverageMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) { archive(weight_, covered_, constant_covered_, at_or_below_); }

 private:
  const std::vector<double> levels_;
  const std::vector<float> constants_;
  double weight_ = 0;
  double covered_ = 0;
  double constant_covered_ = 0;
  std::vector<double> at_or_below_;  ///< The weight of the labels that are at or below each quantile.
};

}  // namespace headrace
