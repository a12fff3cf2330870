#pragma once

#include "loss/regression_loss.h"

namespace headrace {

/// Half the squared error. It predicts the mean.
struct Squared {
  static constexpr const char* kName = "squared";
  static constexpr double kMinLabel = -HUGE_VAL;

  static LabelCoding coding(double mean, double deviation) { return {mean, deviation}; }
  static double min_dispersion(double /*scale*/) { return 0; }

  template <class Real>
  HEADRACE_ANYWHERE static Derivatives<Real> at(Real margin, Real label, Real weight) {
    const Real error = margin - label;
    return {weight * error * error / 2, weight * error, weight};
  }

  static constexpr const char* kInverseLinkOperator = "Identity";
  static double inverse_link(double margin) { return margin; }

  static constexpr const char* kMetricKey = "rmse";
  static constexpr const char* kMetricLabel = "RMSE";
  static double unit(double scale) { return 2 * scale * scale; }
  static double metric_value(double mean_squared_error) { return std::sqrt(mean_squared_error); }
};

HEADRACE_REGRESSION_LOSS(Squared);

}  // namespace headrace
