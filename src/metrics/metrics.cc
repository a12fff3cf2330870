#include "metrics/metrics.h"

#include "loss/link.h"

namespace headrace {
namespace {

constexpr size_t kCalibrationBins = 10;
constexpr size_t kSampledPredictions = 1000;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

ClassScore class_score(double right, double answered, double actual) {
  return {actual, ratio(right, answered), ratio(right, actual), ratio(2 * right, answered + actual)};
}

}  // namespace

void score_each(const Target& target, std::optional<double> threshold, const Features& rows, const Outputs& margins,
                RowScore* out) {
  std::vector<double> probabilities(target.keys.size());
  for (size_t r = 0; r < rows.rows; ++r) {
    const double label = rows.labels[r];
    if (std::isnan(label)) continue;
    if (target.task == Task::kRegression) {
      out[r] = {(margins[0][r] - label) * target.scale, margins[0][r]};
      continue;
    }
    const size_t answer = class_probabilities(margins, r, threshold, probabilities);
    out[r] = {-std::log(std::max(probabilities[static_cast<size_t>(label)], 1e-16)), margins[0][r],
              static_cast<float>(probabilities[target.task == Task::kBinary ? 1 : answer]),
              static_cast<uint32_t>(answer)};
  }
}

ScoreSums::ScoreSums(const Target& target, std::optional<double> threshold, bool in_detail)
    : target_{target.task, {}, target.keys, target.shares, target.mean, target.scale}, in_detail_(in_detail) {
  if (target.task == Task::kRegression) return;
  constant_answer_ = threshold ? size_t{target.shares[1] >= *threshold}
                               : std::ranges::max_element(target.shares) - target.shares.begin();
  for (const double share : target.shares) surprises_.push_back(-std::log(share));
  confusion_.resize(in_detail ? target.keys.size() * target.keys.size() : 0);
  bins_.resize(in_detail ? kCalibrationBins : 0);
}

void ScoreSums::add(float label, float weight, const RowScore& score) {
  const bool is_regression = target_.task == Task::kRegression;
  const size_t truth = is_regression ? 0 : static_cast<size_t>(label);
  const double value = is_regression ? label * target_.scale : label;
  const double loss = is_regression ? score.loss * score.loss : score.loss;
  const double baseline_loss = is_regression ? value * value : surprises_[truth];
  ++rows_;
  weight_ += weight;
  loss_ += weight * loss;
  baseline_loss_ += weight * baseline_loss;
  squared_gains_ += weight * (baseline_loss - loss) * weight * (baseline_loss - loss);
  merit_ += weight * (is_regression ? std::abs(score.loss) : static_cast<double>(score.answer == truth));
  baseline_merit_ += weight * (is_regression ? std::abs(value) : static_cast<double>(constant_answer_ == truth));
  label_.merge({weight, value, 0});
  if (is_regression && in_detail_) {
    if (const uint64_t key = combine(rows_, std::bit_cast<uint32_t>(label)); key < sample_below_) {
      sample_[key] = {value + score.loss + target_.mean, value + target_.mean};
      trim_sample();
    }
  }
  if (bins_.empty()) return;
  confusion_[truth * target_.keys.size() + score.answer] += weight;
  CalibrationBin& bin = bins_[score.confidence < 1 ? static_cast<size_t>(double{score.confidence} * kCalibrationBins)
                                                   : kCalibrationBins - 1];
  bin.rows += weight;
  bin.predicted += double{weight} * score.confidence;
  bin.observed += weight * static_cast<double>(truth == (target_.task == Task::kBinary ? 1 : score.answer));
}

void ScoreSums::trim_sample() {
  while (sample_.size() > kSampledPredictions) sample_below_ = sample_.extract(std::prev(sample_.end())).key();
}

void ScoreSums::merge(const ScoreSums& other) {
  sample_.insert(other.sample_.begin(), other.sample_.end());
  trim_sample();
  rows_ += other.rows_;
  for (const auto sum : {&ScoreSums::weight_, &ScoreSums::loss_, &ScoreSums::baseline_loss_, &ScoreSums::squared_gains_,
                         &ScoreSums::merit_, &ScoreSums::baseline_merit_})
    this->*sum += other.*sum;
  label_.merge(other.label_);
  std::ranges::transform(confusion_, other.confusion_, confusion_.begin(), std::plus());
  for (size_t b = 0; b < bins_.size(); ++b) {
    for (const auto sum : {&CalibrationBin::rows, &CalibrationBin::predicted, &CalibrationBin::observed})
      bins_[b].*sum += other.bins_[b].*sum;
  }
}

bool ScoreSums::beats_constant() const {
  const double gain = baseline_loss_ - loss_;
  // With heavy tails, a few rows make up most of any gain, however large.
  return gain > 2 * std::sqrt(std::max(0.0, squared_gains_ - gain * gain / static_cast<double>(rows_))) ||
         gain > baseline_loss_ / 4;
}

Scores ScoreSums::scores(const std::optional<Areas>& areas) const {
  Scores scores{rows_};
  if (target_.task == Task::kRegression) {
    scores.add("rmse", std::sqrt(loss_ / weight_), std::sqrt(baseline_loss_ / weight_));
    scores.add("mae", merit_ / weight_, baseline_merit_ / weight_);
    scores.add("r2", 1 - loss_ / label_.squares, 1 - baseline_loss_ / label_.squares);
    for (const auto& [key, point] : sample_) scores.sampled_predictions.push_back(point);
    return scores;
  }
  if (areas) {
    scores.add("auc", areas->roc, 0.5);
    scores.add("pr_auc", areas->precision_recall, label_.mean);
    scores.trade_offs = areas->curve;
  }
  scores.add("log_loss", loss_ / weight_, baseline_loss_ / weight_);
  scores.add("accuracy", merit_ / weight_, baseline_merit_ / weight_);
  if (!bins_.empty() && rows_ > 0) add_details(scores);
  return scores;
}

void ScoreSums::add_details(Scores& scores) const {
  const size_t classes = target_.keys.size();
  for (size_t k = 0; k < classes; ++k) {
    const auto row = std::span(confusion_).subspan(k * classes, classes);
    scores.confusion.emplace_back(row.begin(), row.end());
    double answered = 0;
    double actual = 0;
    for (size_t other = 0; other < classes; ++other) {
      answered += confusion_[other * classes + k];
      actual += row[other];
    }
    scores.classes.push_back(class_score(row[k], answered, actual));
    scores.baseline_classes.push_back(k == constant_answer_ ? class_score(actual, weight_, actual)
                                                            : class_score(0, 0, actual));
  }
  double error = 0;
  for (size_t b = 0; b < bins_.size(); ++b) {
    const CalibrationBin& bin = bins_[b];
    error += std::abs(bin.predicted - bin.observed) / weight_;
    if (bin.rows > 0)
      scores.calibration.push_back({static_cast<double>(b) / kCalibrationBins,
                                    static_cast<double>(b + 1) / kCalibrationBins, bin.rows, bin.predicted / bin.rows,
                                    bin.observed / bin.rows});
  }
  const size_t stated = target_.task == Task::kBinary ? 1 : constant_answer_;
  scores.add("calibration_error", error, std::abs(target_.shares[stated] - scores.classes[stated].rows / weight_));
}

}  // namespace headrace
