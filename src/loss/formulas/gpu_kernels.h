// The formulas of the smooth regression losses, which are compiled for both the CPU and the GPU. Each gives one row's
// weighted loss and its derivatives, for a coded label.
#pragma once

#include <type_traits>

#include "loss/gpu_kernels.h"

namespace headrace {

/// Half the squared error.
struct Squared {
  template <class Real>
  HEADRACE_ANYWHERE static Derivatives<Real> at(Real margin, Real label, Real weight) {
    const Real error = margin - label;
    return {weight * error * error / 2, weight * error, weight};
  }
};

/// The Huber loss over its threshold, so that its slope is at most 1. Beyond the threshold the true Hessian is zero,
/// and the weight of iteratively reweighted least squares stands in for it.
struct Huber {
  static constexpr float kThreshold = 0.25F;

  template <class Real>
  HEADRACE_ANYWHERE static Derivatives<Real> at(Real margin, Real label, Real weight) {
    const Real error = margin - label;
    const Real size = std::abs(error);
    const Real curvature = 1 / (size > kThreshold ? size : Real{kThreshold});
    const Real loss = size > kThreshold ? size - kThreshold / 2 : error * error / (2 * kThreshold);
    return {weight * loss, weight * error * curvature, weight * curvature};
  }
};

/// Learning, which is in float32, bounds a logarithmic margin, so that one wild row cannot overflow a gradient.
template <class Real>
HEADRACE_ANYWHERE Real bounded_log_margin(Real margin) {
  constexpr Real kHighest = 20;
  constexpr Real kLowest = -30;
  if (!std::is_same_v<Real, float>) return margin;
  if (margin < kLowest) return kLowest;
  return margin > kHighest ? kHighest : margin;
}

/// Half the Poisson deviance. Here and below, the margin is the logarithm of the prediction.
struct Poisson {
  template <class Real>
  HEADRACE_ANYWHERE static Derivatives<Real> at(Real margin, Real label, Real weight) {
    const Real bounded = bounded_log_margin(margin);
    const Real mean = std::exp(bounded);
    const Real label_term = label == 0 ? 0 : label * (std::log(label) - bounded);
    return {weight * (label_term + mean - label), weight * (mean - label), weight * mean};
  }
};

/// Half the gamma deviance.
struct Gamma {
  template <class Real>
  HEADRACE_ANYWHERE static Derivatives<Real> at(Real margin, Real label, Real weight) {
    constexpr Real kTiny = 1e-37F;
    const Real ratio = label * std::exp(-bounded_log_margin(margin));
    return {weight * (ratio - 1 - std::log(ratio + kTiny)), weight * (1 - ratio), weight * ratio};
  }
};

/// Half the Tweedie deviance, for a variance that grows as the mean to a `power` between 1 and 2.
struct Tweedie {
  double power = 1.5;

  template <class Real>
  [[nodiscard]] HEADRACE_ANYWHERE Derivatives<Real> at(Real margin, Real label, Real weight) const {
    const auto above_one = static_cast<Real>(power - 1);
    const auto below_two = static_cast<Real>(2 - power);
    const Real bounded = bounded_log_margin(margin);
    const Real mean_term = std::exp(below_two * bounded);
    const Real mixed_term = label == 0 ? 0 : label * std::exp(-above_one * bounded);
    const Real label_term = label == 0 ? 0 : std::pow(label, below_two) / (above_one * below_two);
    return {weight * (mixed_term / above_one + mean_term / below_two - label_term), weight * (mean_term - mixed_term),
            weight * (below_two * mean_term + above_one * mixed_term)};
  }
};

HEADRACE_GPU_KERNEL(Differentiate<Squared>);
HEADRACE_GPU_KERNEL(Differentiate<Huber>);
HEADRACE_GPU_KERNEL(Differentiate<Poisson>);
HEADRACE_GPU_KERNEL(Differentiate<Gamma>);
HEADRACE_GPU_KERNEL(Differentiate<Tweedie>);

}  // namespace headrace
