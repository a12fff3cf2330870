#include "metrics/geometry_metrics.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <vector>

namespace headrace {
namespace {

double weighted_sum(const float* values, const Features& rows) {
  return std::transform_reduce(values, values + rows.rows, rows.weights, 0.0, std::plus(), std::multiplies<double>());
}

double weighted_squared_lengths(const Features& rows, size_t columns) {
  std::vector<float> lengths(rows.rows);
  for (size_t c = 0; c < columns; ++c) {
    const float* values = rows.dense_column(c);
    for (size_t r = 0; r < rows.rows; ++r) lengths[r] += values[r] * values[r];
  }
  return weighted_sum(lengths.data(), rows);
}

}  // namespace

void ClusterMetric::add(const ScoredBatch& batch) {
  const Features& rows = batch.rows;
  const float* clusters = batch.outputs[0];
  for (size_t r = 0; r < rows.rows; ++r) sizes_[static_cast<size_t>(clusters[r])] += rows.weights[r];
  inertia_ += weighted_sum(batch.outputs[1], rows);
  squared_lengths_ += weighted_squared_lengths(rows, columns_);
}

void ClusterMetric::merge_sums(const ClusterMetric& other) {
  std::ranges::transform(sizes_, other.sizes_, sizes_.begin(), std::plus());
  inertia_ += other.inertia_;
  squared_lengths_ += other.squared_lengths_;
}

void ClusterMetric::finish(Scores& scores) const {
  scores.add("inertia", inertia_, squared_lengths_);
  scores.series.emplace_back("cluster_sizes", sizes_);
}

void ProjectionMetric::add(const ScoredBatch& batch) {
  const Features& rows = batch.rows;
  for (size_t k = 0; k < variances_.size(); ++k) {
    const float* values = batch.outputs[k];
    variances_[k] += std::transform_reduce(values, values + rows.rows, rows.weights, 0.0, std::plus(),
                                           [](double value, double weight) { return weight * value * value; });
  }
  squared_lengths_ += weighted_squared_lengths(rows, columns_);
}

void ProjectionMetric::merge_sums(const ProjectionMetric& other) {
  std::ranges::transform(variances_, other.variances_, variances_.begin(), std::plus());
  squared_lengths_ += other.squared_lengths_;
}

void ProjectionMetric::finish(Scores& scores) const {
  std::vector<double> shares;
  for (const double variance : variances_) shares.push_back(squared_lengths_ > 0 ? variance / squared_lengths_ : 0);
  scores.add("explained_variance", std::accumulate(shares.begin(), shares.end(), 0.0), 0);
  scores.series.emplace_back("explained_variance_ratio", shares);
}

}  // namespace headrace
