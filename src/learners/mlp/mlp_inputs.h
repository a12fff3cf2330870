// The arithmetic of a network that the CPU and the GPU share.
#pragma once

#include <cmath>
#include <cstdint>
#include "base/anywhere.h"
#include "base/hash.h"

namespace headrace {

/// One input of a network that comes from a dense feature: the part of its value that lies between two bounds.
struct DenseInput {
  uint32_t feature = 0;
  float low = -INFINITY;
  float high = INFINITY;

  [[nodiscard]] HEADRACE_ANYWHERE float clipped(float value) const {
    const float raised = value < low ? low : value;
    return raised > high ? high : raised;
  }
  /// It is 0 for a value of 0, which is the feature's mean.
  [[nodiscard]] HEADRACE_ANYWHERE float of(float value) const { return clipped(value) - clipped(0); }
};

/// Sets a random share of the hidden units to zero in one step of training, and scales up the others.
struct Dropout {
  float share = 0;
  uint32_t seed = 0;

  [[nodiscard]] HEADRACE_ANYWHERE float gain() const { return 1 / (1 - share); }
  /// `cell` counts a layer's units, row after row of the batch.
  [[nodiscard]] HEADRACE_ANYWHERE float apply(float value, uint32_t cell) const {
    return mix32(seed + cell) < static_cast<uint32_t>(share * 0x1p32F) ? 0 : value * gain();
  }
  [[nodiscard]] Dropout for_layer(size_t layer) const { return {share, static_cast<uint32_t>(combine(seed, layer))}; }
};

}  // namespace headrace
