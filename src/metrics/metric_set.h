#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "metrics/loss_metric.h"
#include "metrics/sorted_scores.h"

namespace headrace {

/// All the metrics that apply to a model, over one set of rows.
class MetricSet {
 public:
  MetricSet() = default;
  explicit MetricSet(MetricSpec spec);

  void add(const ScoredBatch& batch);
  /// Like `add`, but leaves each metric's work to a task. The tasks may run side by side, while `batch` lives.
  void add_as_tasks(const ScoredBatch& batch, std::vector<std::function<void()>>& tasks);
  void merge(const MetricSet& other);
  /// Returns all scores. For a binary task, pass the `areas` of the same rows. AUC needs a sort, so it is computed
  /// apart.
  [[nodiscard]] Scores finish(const std::optional<Areas>& areas) const;

  [[nodiscard]] bool has_row_losses() const {
    return spec_.target.is_supervised() && spec_.target.task != Task::kRanking;
  }
  /// Call it only if `has_row_losses`.
  [[nodiscard]] const LossMetric& loss() const { return static_cast<const LossMetric&>(*metrics_.at(0)); }

  void fields(ArchiveWriter& archive) const;
  void fields(ArchiveReader& archive);

 private:
  MetricSpec spec_;
  std::vector<std::unique_ptr<Metric>> metrics_;
  uint64_t rows_ = 0;
};

}  // namespace headrace
