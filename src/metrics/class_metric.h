#pragma once

#include "metrics/metric.h"

namespace headrace {

/// Accuracy, and in detail the confusion matrix, each class's scores and the calibration.
class ClassMetric final : public MetricOf<ClassMetric> {
 public:
  explicit ClassMetric(const MetricSpec& spec);

  void add(const ScoredBatch& batch) override;
  void merge_sums(const ClassMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) { archive(weight_, correct_rows_, constant_correct_rows_, confusion_, bins_); }

 private:
  void add_class_scores(Scores& scores) const;
  void add_calibration(Scores& scores) const;

  const size_t classes_;
  const bool is_binary_;
  size_t constant_answer_ = 0;
  size_t stated_class_ = 0;  ///< The class whose probability the constant gives,
  double stated_share_ = 0;  ///< and that probability.
  double weight_ = 0;
  double correct_rows_ = 0;
  double constant_correct_rows_ = 0;
  std::vector<double> confusion_;     ///< By true class, and then by answer.
  std::vector<CalibrationBin> bins_;  ///< They hold sums, which `finish` divides.
};

}  // namespace headrace
