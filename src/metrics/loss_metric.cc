#include "metrics/loss_metric.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "loss/link.h"

namespace headrace {

namespace {

void score_numbers(const MetricSpec& spec, const Features& rows, const Outputs& margins, RowScore* out) {
  const Loss& loss = *spec.loss;
  const double unit = loss.unit(spec.target);
  const std::vector<float> constants = loss.starting_margins(spec.target);
  const size_t main = spec.target.main_output();
  const auto lowest = static_cast<float>((loss.label_range().min - spec.target.mean) / spec.target.scale);
  for (size_t r = 0; r < rows.rows; ++r) {
    const float label = std::max(rows.labels[r], lowest);
    const double offset = rows.exposures != nullptr ? std::log(double{rows.exposures[r]}) : 0;
    RowScore& score = out[r] = {.margin = margins[main][r]};
    for (size_t k = 0; k < margins.count; ++k) {
      score.loss += unit * loss.row_loss(margins[k][r] + offset, label, k);
      score.constant_loss += unit * loss.row_loss(constants[k] + offset, label, k);
      score.quantiles_below += margins[k][r] < label ? 1 : 0;
      score.quantiles_up_to += margins[k][r] <= label ? 1 : 0;
    }
  }
}

void score_classes(const MetricSpec& spec, const Features& rows, const Outputs& margins, RowScore* out) {
  const Target& target = spec.target;
  std::vector<double> constant_losses;
  for (const double share : target.shares) constant_losses.push_back(-std::log(share));
  std::vector<double> probabilities(target.keys.size());
  for (size_t r = 0; r < rows.rows; ++r) {
    if (std::isnan(rows.labels[r])) continue;
    const auto label = static_cast<size_t>(rows.labels[r]);
    const size_t answer = class_probabilities(margins, r, spec.threshold, probabilities);
    out[r] = {.loss = -std::log(std::max(probabilities[label], kMinProbability)),
              .constant_loss = constant_losses[label],
              .margin = margins[0][r],
              .confidence = static_cast<float>(probabilities[target.task == Task::kBinary ? 1 : answer]),
              .answer = static_cast<uint16_t>(answer)};
  }
}

}  // namespace

void LossMetric::add(const ScoredBatch& batch) {
  for (size_t r = 0; r < batch.rows.rows; ++r) {
    const float label = batch.rows.labels[r];
    if (std::isnan(label)) continue;
    const double weight = batch.rows.weights[r];
    const double loss = batch.scores[r].loss;
    const double constant_loss = batch.scores[r].constant_loss;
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
  scores.add(function_->metric().key, function_->metric_value(mean_loss()),
             function_->metric_value(constant_loss_ / weight_));
}

double LossMetric::standard_error_of_gain() const {
  const double gain = constant_loss_ - loss_;
  return std::sqrt(std::max(0.0, squared_gains_ - gain * gain / static_cast<double>(rows_)));
}

bool LossMetric::beats_constant() const {
  const double gain = constant_loss_ - loss_;
  // With heavy tails, a few rows make up most of any gain, however large.
  return gain > 2 * standard_error_of_gain() || gain > constant_loss_ / 4;
}

bool LossMetric::loses_to_constant() const {
  constexpr uint64_t kMinRows = 30;
  return rows_ >= kMinRows && loss_ - constant_loss_ > std::max(3 * standard_error_of_gain(), constant_loss_ / 10);
}

void compute_row_scores(const MetricSpec& spec, const Features& rows, const Outputs& margins, RowScore* out) {
  if (has_classes(spec.target.task)) return score_classes(spec, rows, margins, out);
  if (spec.target.task == Task::kRegression) return score_numbers(spec, rows, margins, out);
  for (size_t r = 0; r < rows.rows; ++r) out[r] = {.margin = margins[0][r]};
}

}  // namespace headrace
