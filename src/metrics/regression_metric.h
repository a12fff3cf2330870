#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <utility>

#include "loss/link.h"
#include "metrics/metric.h"

namespace headrace {

/// Measures RMSE, MAE and R². With `in_detail`, it also keeps a sample of the predictions.
class RegressionMetric final : public MetricOf<RegressionMetric> {
 public:
  explicit RegressionMetric(const MetricSpec& spec)
      : loss_(spec.loss),
        link_(*spec.loss, spec.target),
        constant_prediction_(link_(loss_->starting_margins(spec.target)[spec.target.main_output()])),
        offset_(spec.target.mean),
        scale_(spec.target.scale),
        keeps_sample_(spec.in_detail) {}

  void add(const ScoredBatch& batch) override;
  void merge_sums(const RegressionMetric& other);
  void finish(Scores& scores) const override;
  void fields(auto& archive) { archive(rows_, model_, constant_, labels_, sample_, sample_below_); }

 private:
  struct Errors {
    double squared = 0;
    double absolute = 0;

    void add(double weight, double error) { merge({weight * (error * error), weight * std::abs(error)}); }
    void merge(const Errors& other) {
      squared += other.squared;
      absolute += other.absolute;
    }
    void fields(auto& archive) { archive(squared, absolute); }
  };

  void trim_sample();

  const LossHandle loss_;
  const InverseLink link_;
  const double constant_prediction_;
  const double offset_;
  const double scale_;
  const bool keeps_sample_;
  uint64_t rows_ = 0;
  Errors model_;
  Errors constant_;
  Moments labels_;
  /// The predicted and the actual value of the rows whose hashes are lowest.
  std::map<uint64_t, std::pair<double, double>> sample_;
  uint64_t sample_below_ = UINT64_MAX;
};

}  // namespace headrace
