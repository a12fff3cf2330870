#pragma once

#include <optional>

#include "headrace/results.h"
#include "learn/loss.h"
#include "learn/ranking.h"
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
  /// The confusion matrix and the calibration are only kept `in_detail`.
  ScoreSums(const Target& target, std::optional<double> threshold, bool in_detail);

  void add(float label, float weight, const RowScore& score);
  [[nodiscard]] double mean_loss() const { return loss_ / weight_; }
  /// Whether the model's loss is below the constant's by more than chance would explain.
  [[nodiscard]] bool beats_constant() const;
  /// `areas` are those of the same rows, for a binary task. Scores that the rows cannot define are left out.
  [[nodiscard]] Scores scores(const std::optional<Ranking::Areas>& areas) const;

 private:
  void add_details(Scores& scores) const;

  const Target& target_;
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
};

}  // namespace headrace
