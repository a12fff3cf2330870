#include "metrics/class_metric.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace headrace {
namespace {

constexpr size_t kCalibrationBins = 10;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

ClassScore class_score(double correct, double answered, double actual) {
  return {.rows = actual,
          .precision = ratio(correct, answered),
          .recall = ratio(correct, actual),
          .f1 = ratio(2 * correct, answered + actual)};
}

}  // namespace

ClassMetric::ClassMetric(const MetricSpec& spec)
    : classes_(spec.target.keys.size()),
      is_binary_(spec.target.task == Task::kBinary),
      confusion_(spec.in_detail ? classes_ * classes_ : 0),
      bins_(spec.in_detail || spec.with_calibration ? kCalibrationBins : 0) {
  const std::vector<double>& shares = spec.target.shares;
  constant_answer_ = std::ranges::max_element(shares) - shares.begin();
  if (spec.threshold) constant_answer_ = shares[1] >= *spec.threshold ? 1 : 0;
  baseline_class_ = is_binary_ ? 1 : constant_answer_;
  baseline_probability_ = shares[baseline_class_];
}

void ClassMetric::add(const ScoredBatch& batch) {
  for (size_t r = 0; r < batch.rows.rows; ++r) {
    if (std::isnan(batch.rows.labels[r])) continue;
    const auto truth = static_cast<size_t>(batch.rows.labels[r]);
    const double weight = batch.rows.weights[r];
    const RowScore& score = batch.scores[r];
    weight_ += weight;
    correct_rows_ += weight * static_cast<double>(score.answer == truth);
    constant_correct_rows_ += weight * static_cast<double>(constant_answer_ == truth);
    if (bins_.empty()) continue;
    if (!confusion_.empty()) confusion_[truth * classes_ + score.answer] += weight;
    baseline_rows_ += weight * static_cast<double>(baseline_class_ == truth);
    const double confidence = score.confidence;
    CalibrationBin& bin =
        bins_[confidence < 1 ? static_cast<size_t>(confidence * kCalibrationBins) : kCalibrationBins - 1];
    bin.rows += weight;
    bin.predicted += weight * confidence;
    bin.observed += weight * static_cast<double>(truth == (is_binary_ ? 1 : score.answer));
  }
}

void ClassMetric::merge_sums(const ClassMetric& other) {
  weight_ += other.weight_;
  correct_rows_ += other.correct_rows_;
  constant_correct_rows_ += other.constant_correct_rows_;
  baseline_rows_ += other.baseline_rows_;
  std::ranges::transform(confusion_, other.confusion_, confusion_.begin(), std::plus());
  for (size_t b = 0; b < bins_.size(); ++b) {
    bins_[b].rows += other.bins_[b].rows;
    bins_[b].predicted += other.bins_[b].predicted;
    bins_[b].observed += other.bins_[b].observed;
  }
}

void ClassMetric::finish(Scores& scores) const {
  scores.add("accuracy", correct_rows_ / weight_, constant_correct_rows_ / weight_);
  if (bins_.empty() || scores.rows == 0) return;
  if (!confusion_.empty()) add_class_scores(scores);
  add_calibration(scores);
}

void ClassMetric::add_class_scores(Scores& scores) const {
  for (size_t k = 0; k < classes_; ++k) {
    const auto answers = std::span(confusion_).subspan(k * classes_, classes_);
    scores.confusion.emplace_back(answers.begin(), answers.end());
    double answered = 0;
    double actual = 0;
    for (size_t other = 0; other < classes_; ++other) {
      answered += confusion_[other * classes_ + k];
      actual += answers[other];
    }
    scores.classes.push_back(class_score(answers[k], answered, actual));
    scores.baseline_classes.push_back(k == constant_answer_ ? class_score(actual, weight_, actual)
                                                            : class_score(0, 0, actual));
  }
}

void ClassMetric::add_calibration(Scores& scores) const {
  double error = 0;
  for (size_t b = 0; b < bins_.size(); ++b) {
    const CalibrationBin& bin = bins_[b];
    error += std::abs(bin.predicted - bin.observed) / weight_;
    if (bin.rows == 0) continue;
    scores.calibration.push_back({.low = static_cast<double>(b) / kCalibrationBins,
                                  .high = static_cast<double>(b + 1) / kCalibrationBins,
                                  .rows = bin.rows,
                                  .predicted = bin.predicted / bin.rows,
                                  .observed = bin.observed / bin.rows});
  }
  scores.add("calibration_error", error, std::abs(baseline_probability_ - baseline_rows_ / weight_));
}

}  // namespace headrace
