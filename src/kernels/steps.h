// The optimisers' arithmetic for one weight.
#pragma once

#include <cmath>

#include "base/anywhere.h"

namespace headrace {

/// A weight beside the sum that its optimiser keeps, so that both arrive in one cache line.
struct Weight {
  float value;
  float sum;

  /// An AdaGrad step, which adds `squares` to the sum first.
  HEADRACE_ANYWHERE void descend(float gradient, float squares, float rate, float prior) {
    sum += squares;
    value -= rate * gradient / std::sqrt(sum + prior);
  }
};

/// The proximal step of L1 and L2 penalties, each times the rows that it is for.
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
  static constexpr float kLeast = 1e-18F;

  float scale;  ///< Of the gradients.
  float l2;
  float rate;  ///< With the correction for the moments' start at zero.

  HEADRACE_ANYWHERE void apply(float summed_gradient, float& first, float& second, float& weight) const {
    const auto flushed = [](float x) { return std::abs(x) < kLeast ? 0 : x; };
    const float gradient = flushed(summed_gradient * scale + weight * l2);
    first = flushed(first * kFirstDecay + gradient * (1 - kFirstDecay));
    second = flushed(second * kSecondDecay + gradient * gradient * (1 - kSecondDecay));
    weight = flushed(weight - rate * first / (std::sqrt(second) + kEpsilon));
  }
};

}  // namespace headrace
