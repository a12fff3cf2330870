#pragma once

#include "loss/regression_loss.h"

namespace headrace {

/// Half the Poisson deviance, for counts and other amounts that are never negative. The margin is the logarithm of the
/// prediction.
struct Poisson {
  static constexpr const char* kName = "poisson";
  static constexpr double kMinLabel = 0;
  /// Learning, which is in float32, treats a larger margin as this one, so that one wild row cannot overflow a
  /// gradient.
  static constexpr int kMaxMargin = 20;

  static LabelCoding coding(double mean, double /*deviation*/) { return {.offset = 0, .scale = mean}; }
  /// A count's variance is at least its mean. For rare counts, the mean deviance is far below that.
  static double min_dispersion(double scale) { return 1 / scale; }

  template <class Real>
  HEADRACE_ANYWHERE static Derivatives<Real> at(Real margin, Real label, Real weight) {
    const Real bounded = std::is_same_v<Real, float> && margin > kMaxMargin ? Real{kMaxMargin} : margin;
    const Real mean = std::exp(bounded);
    const Real label_term = label == 0 ? 0 : label * (std::log(label) - bounded);
    return {weight * (label_term + mean - label), weight * (mean - label), weight * mean};
  }

  static constexpr const char* kInverseLinkOperator = "Exp";
  static double inverse_link(double margin) { return std::exp(margin); }

  static constexpr const char* kMetricKey = "deviance";
  static constexpr const char* kMetricLabel = "Poisson deviance";
  static double unit(double scale) { return 2 * scale; }
  static double metric_value(double mean_deviance) { return mean_deviance; }
};

HEADRACE_REGRESSION_LOSS(Poisson);

}  // namespace headrace
