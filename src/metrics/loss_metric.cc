#include "metrics/loss_metric.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "loss/link.h"

namespace headrace {

LossMetric::LossMetric(const MetricSpec& spec) : function_(*spec.loss), unit_(spec.loss->unit(spec.target)) {
  for (const double share : spec.target.shares) constant_losses_.push_back(-std::log(share));
}

void LossMetric::add(const ScoredBatch& batch) {
  for (size_t r = 0; r < batch.rows.rows; ++r) {
    const float label = batch.rows.labels[r];
    if (std::isnan(label)) continue;
    const double weight = batch.rows.weights[r];
    const double loss = batch.scores[r].loss;
    const double constant_loss =
        constant_losses_.empty() ? unit_ * function_.row_loss(0, label) : constant_losses_[static_cast<size_t>(label)];
    const double gain = weight * (constant_loss - loss);
    ++rows_;
    weight_ += weight;
    loss_ += weight * loss;
    constant_loss_ += weight * constant_loss;
    squared_gains_ += gain * gain;
  }
}

void LossMetric::merge_sums(const LossMetric& other) {
  rows_ += other.rows_;
  weight_ += other.weight_;
  loss_ += other.loss_;
  constant_loss_ += other.constant_loss_;
  squared_gains_ += other.squared_gains_;
}

void LossMetric::finish(Scores& scores) const {
  scores.add(function_.metric().key, function_.metric_value(mean_loss()),
             function_.metric_value(constant_loss_ / weight_));
}

bool LossMetric::beats_constant() const {
  const double gain = constant_loss_ - loss_;
  const double standard_error = std::sqrt(std::max(0.0, squared_gains_ - gain * gain / static_cast<double>(rows_)));
  // With heavy tails, a few rows make up most of any gain, however large.
  return gain > 2 * standard_error || gain > constant_loss_ / 4;
}

void compute_row_scores(const MetricSpec& spec, const Features& rows, const Outputs& margins, RowScore* out) {
  constexpr double kMinProbability = 1e-16;
  const Target& target = spec.target;
  const double unit = spec.loss->unit(target);
  std::vector<double> probabilities(target.keys.size());
  for (size_t r = 0; r < rows.rows; ++r) {
    const double label = rows.labels[r];
    if (std::isnan(label)) continue;
    const float margin = margins[0][r];
    if (target.task == Task::kRegression) {
      out[r] = {unit * spec.loss->row_loss(margin, label), margin};
      continue;
    }
    const size_t answer = class_probabilities(margins, r, spec.threshold, probabilities);
    out[r] = {.loss = -std::log(std::max(probabilities[static_cast<size_t>(label)], kMinProbability)),
              .margin = margin,
              .confidence = static_cast<float>(probabilities[target.task == Task::kBinary ? 1 : answer]),
              .answer = static_cast<uint32_t>(answer)};
  }
}

}  // namespace headrace
