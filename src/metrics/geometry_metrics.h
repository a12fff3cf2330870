// The scores of models without a target. Their columns are standardised, so the best constant is the origin.
#pragma once

#include <cstddef>
#include <vector>

#include "metrics/metric.h"

namespace headrace {

/// The inertia of a clustering, and the size of each cluster.
class ClusterMetric final : public MetricOf<ClusterMetric> {
 public:
  explicit ClusterMetric(const MetricSpec& spec) : columns_(spec.columns), sizes_(spec.dimensions) {}

  void add(const ScoredBatch& batch) override;
  void merge_sums(const ClusterMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) { archive(sizes_, inertia_, squared_lengths_); }

 private:
  const size_t columns_;
  std::vector<double> sizes_;
  double inertia_ = 0;
  double squared_lengths_ = 0;
};

/// The share of the variance that each component of a projection explains.
class ProjectionMetric final : public MetricOf<ProjectionMetric> {
 public:
  explicit ProjectionMetric(const MetricSpec& spec) : columns_(spec.columns), variances_(spec.dimensions) {}

  void add(const ScoredBatch& batch) override;
  void merge_sums(const ProjectionMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) { archive(variances_, squared_lengths_); }

 private:
  const size_t columns_;
  std::vector<double> variances_;
  double squared_lengths_ = 0;
};

}  // namespace headrace
