#pragma once

#include <optional>

#include "headrace/results.h"
#include "loss/loss.h"
#include "metrics/sorted_scores.h"
#include "prep/target.h"

namespace headrace {

/// How a model did on one row.
struct RowScore {
  double loss = 0;   ///< Log loss, or the signed error.
  float margin = 0;  ///< The first output's.
  /// The probability of the positive class or, among many classes, of the answer.
  float confidence = 0;
  uint32_t answer = 0;
};

/// For rows whose label training never saw, `out` is left as it is.
void score_each(const Target& target, std::optional<double> threshold, const Features& rows, const Outputs& margins,
                RowScore* out);

/// Sums over scored rows, beside those of the constant. Add rows in order.
class ScoreSums {
 public:
  ScoreSums() = default;
  /// The confusion matrix, the calibration and a sample of predictions are only kept `in_detail`.
  ScoreSums(const Target& target, std::optional<double> threshold, bool in_detail);

  void add(float label, float weight, const RowScore& score);
  void merge(const ScoreSums& other);
  [[nodiscard]] double mean_loss() const { return loss_ / weight_; }
  /// Whether the model's loss is below the constant's by more than chance would explain.
  [[nodiscard]] bool beats_constant() const;
  /// `areas` are those of the same rows, for a binary task. Scores that the rows cannot define are left out.
  [[nodiscard]] Scores scores(const std::optional<Areas>& areas) const;

  void fields(auto& archive) {
    archive(target_, constant_answer_, surprises_, rows_, weight_, loss_, baseline_loss_, squared_gains_, merit_,
            baseline_merit_, label_, confusion_, bins_, sample_, sample_below_, in_detail_);
  }

 private:
  void add_details(Scores& scores) const;
  void trim_sample();

  Target target_;  ///< Without its labels.
  size_t constant_answer_ = 0;
  std::vector<double> surprises_;
  uint64_t rows_ = 0;
  double weight_ = 0;
  double loss_ = 0;  ///< Log loss, or squared error.
  double baseline_loss_ = 0;
  double squared_gains_ = 0;
  double merit_ = 0;  ///< Right answers, or absolute error.
  double baseline_merit_ = 0;
  Moments label_;
  std::vector<double> confusion_;
  std::vector<CalibrationBin> bins_;  ///< Of sums, until they are reported.
  /// A regression's predicted and actual values, for the rows whose hashes are lowest.
  std::map<uint64_t, std::pair<double, double>> sample_;
  uint64_t sample_below_ = UINT64_MAX;
  bool in_detail_ = false;
};

}  // namespace headrace
