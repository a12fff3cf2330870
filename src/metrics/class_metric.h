#pragma once

#include <cstddef>
#include <vector>

#include "metrics/metric.h"

namespace headrace {

/// Measures accuracy. With `in_detail`, it adds the confusion matrix, each class's scores and the calibration.
class ClassMetric final : public MetricOf<ClassMetric> {
 public:
  explicit ClassMetric(const MetricSpec& spec);

  void add(const ScoredBatch& batch) override;
  void merge_sums(const ClassMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) {
    archive(weight_, correct_rows_, constant_correct_rows_, baseline_rows_, confusion_, bins_);
  }

 private:
  void add_class_scores(Scores& scores) const;
  void add_calibration(Scores& scores) const;

  const size_t classes_;
  const bool is_binary_;
  size_t constant_answer_ = 0;
  size_t baseline_class_ = 0;        ///< The class whose probability the constant baseline reports.
  double baseline_probability_ = 0;  ///< The probability that the baseline gives that class.
  double weight_ = 0;
  double correct_rows_ = 0;
  double constant_correct_rows_ = 0;
  double baseline_rows_ = 0;
  std::vector<double> confusion_;     ///< It is indexed by true class, and then by predicted class.
  std::vector<CalibrationBin> bins_;  ///< The bins hold sums, which `finish` turns into means.
};

}  // namespace headrace
