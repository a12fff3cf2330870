#include "metrics/metric_set.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "metrics/class_metric.h"
#include "metrics/coverage_metric.h"
#include "metrics/geometry_metrics.h"
#include "metrics/lift_metric.h"
#include "metrics/regression_metric.h"

namespace headrace {

MetricSet::MetricSet(MetricSpec spec) : spec_(std::move(spec)) {
  spec_.target.labels.clear();
  if (has_row_losses()) metrics_.push_back(std::make_unique<LossMetric>(spec_));
  switch (spec_.target.task) {
    case Task::kBinary:
    case Task::kMulticlass: metrics_.push_back(std::make_unique<ClassMetric>(spec_)); break;
    case Task::kRegression:
      if (!spec_.target.quantiles.empty()) metrics_.push_back(std::make_unique<CoverageMetric>(spec_));
      if (spec_.in_detail || spec_.loss->has_log_link()) metrics_.push_back(std::make_unique<LiftMetric>(spec_));
      metrics_.push_back(std::make_unique<RegressionMetric>(spec_));
      break;
    case Task::kRanking: break;  // NDCG needs a sort, so it is computed apart.
    case Task::kClustering: metrics_.push_back(std::make_unique<ClusterMetric>(spec_)); break;
    case Task::kProjection: metrics_.push_back(std::make_unique<ProjectionMetric>(spec_)); break;
  }
}

void MetricSet::add(const ScoredBatch& batch) {
  rows_ += batch.rows.rows;
  for (const auto& metric : metrics_) metric->add(batch);
}

void MetricSet::add_as_tasks(const ScoredBatch& batch, std::vector<std::function<void()>>& tasks) {
  rows_ += batch.rows.rows;
  for (const auto& metric : metrics_) tasks.emplace_back([&batch, &metric] { metric->add(batch); });
}

void MetricSet::merge(const MetricSet& other) {
  rows_ += other.rows_;
  for (size_t m = 0; m < metrics_.size(); ++m) metrics_[m]->merge(*other.metrics_[m]);
}

Scores MetricSet::finish(const std::optional<Areas>& areas) const {
  Scores scores{.rows = has_row_losses() ? loss().rows() : rows_};
  if (areas) {
    scores.add("auc", areas->roc, 0.5);
    scores.add("pr_auc", areas->precision_recall, areas->positive_share);
    scores.trade_offs = areas->curve;
  }
  for (const auto& metric : metrics_) metric->finish(scores);
  return scores;
}

void MetricSet::fields(ArchiveWriter& archive) const {
  archive(spec_, rows_);
  for (const auto& metric : metrics_) metric->save(archive);
}

void MetricSet::fields(ArchiveReader& archive) {
  MetricSpec spec;
  archive(spec);
  *this = MetricSet(std::move(spec));
  archive(rows_);
  for (const auto& metric : metrics_) metric->load(archive);
}

}  // namespace headrace
