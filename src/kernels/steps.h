// The update of one weight by AdaGrad, by Adam and by the L1 and L2 penalties.
#pragma once

#include <cmath>

#include "base/anywhere.h"

namespace headrace {

/// A weight and its AdaGrad sum of squared gradients. They are stored together so that one cache line holds both.
struct Weight {
  float value;
  float sum;

  /// Adds `squares` to the sum, and then takes an AdaGrad step.
  HEADRACE_ANYWHERE void descend(float gradient, float squares, float rate, float prior) {
    sum += squares;
    value -= rate * gradient / std::sqrt(sum + prior);
  }
};

/// The proximal step for L1 and L2 regularisation. `l1` and `l2` are already multiplied by the number of rows that the
/// step covers.
struct Penalty {
  float l1 = 0;
  float l2 = 0;

  HEADRACE_ANYWHERE void apply(Weight& weight, float rate, float prior) const {
    const float step = rate / std::sqrt(weight.sum + prior);
    const float size = (std::abs(weight.value) - step * l1) / (1 + step * l2);
    weight.value = size >= 1e-20F ? std::copysign(size, weight.value) : 0;
  }
};

struct AdamStep {
  static constexpr float kFirstDecay = 0.9F;
  static constexpr float kSecondDecay = 0.99F;
  static constexpr float kEpsilon = 1e-8F;
  /// Smaller moments and weights become zero, since denormal numbers are slow.
  static constexpr float kMinMagnitude = 1e-18F;

  float scale;  ///< The factor by which the summed gradients are multiplied.
  float l2;
  float rate;  ///< The learning rate, including Adam's bias correction.

  HEADRACE_ANYWHERE void apply(float summed_gradient, float& first, float& second, float& weight) const {
    const auto flushed = [](float x) { return std::abs(x) < kMinMagnitude ? 0 : x; };
    const float gradient = flushed(summed_gradient * scale + weight * l2);
    first = flushed(first * kFirstDecay + gradient * (1 - kFirstDecay));
    second = flushed(second * kSecondDecay + gradient * gradient * (1 - kSecondDecay));
    weight = flushed(weight - rate * first / (std::sqrt(second) + kEpsilon));
  }
};

}  // namespace headrace
