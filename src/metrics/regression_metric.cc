#include "metrics/regression_metric.h"

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace headrace {

void RegressionMetric::add(const ScoredBatch& batch) {
  for (size_t r = 0; r < batch.rows.rows; ++r) {
    const float label = batch.rows.labels[r];
    if (std::isnan(label)) continue;
    const double weight = batch.rows.weights[r];
    const double exposure = batch.rows.exposures != nullptr ? batch.rows.exposures[r] : 1;
    const double value = label * scale_;
    const double error = exposure * link_(batch.scores[r].margin) - offset_ - value;
    ++rows_;
    model_.add(weight, error);
    constant_.add(weight, exposure * constant_prediction_ - offset_ - value);
    labels_.merge({weight, value, 0});
    if (!keeps_sample_) continue;
    if (const uint64_t key = combine(rows_, std::bit_cast<uint32_t>(label)); key < sample_below_) {
      sample_[key] = {value + error + offset_, value + offset_};
      trim_sample();
    }
  }
}

void RegressionMetric::trim_sample() {
  constexpr size_t kSampledPredictions = 1000;
  while (sample_.size() > kSampledPredictions) {
    const auto highest = std::prev(sample_.end());
    sample_below_ = highest->first;
    sample_.erase(highest);
  }
}

void RegressionMetric::merge_sums(const RegressionMetric& other) {
  rows_ += other.rows_;
  model_.merge(other.model_);
  constant_.merge(other.constant_);
  labels_.merge(other.labels_);
  sample_.insert(other.sample_.begin(), other.sample_.end());
  trim_sample();
}

void RegressionMetric::finish(Scores& scores) const {
  const double weight = labels_.weight;
  const std::string_view own_score = loss_->metric().key;
  if (own_score != "rmse")
    scores.add("rmse", std::sqrt(model_.squared / weight), std::sqrt(constant_.squared / weight));
  if (own_score != "mae") scores.add("mae", model_.absolute / weight, constant_.absolute / weight);
  scores.add("r2", 1 - model_.squared / labels_.squares, 1 - constant_.squared / labels_.squares);
  for (const auto& [key, point] : sample_) scores.sampled_predictions.push_back(point);
}

}  // namespace headrace
