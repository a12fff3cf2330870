// The GPU kernel that PCA runs between its matrix products.
#pragma once

#include <cstdint>

#include "gpu/gpu_kernels.h"

namespace headrace {

/// Multiplies each cell of `values` by its column's weight. `values` has a column for each row of the data.
struct WeighColumns {
  Matrix values;
  const float* weights;
  float* out;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto width = static_cast<uint32_t>(values.columns);
    out[i] = values.get(i / width, i % width) * weights[i % width];
  }
};

HEADRACE_GPU_KERNEL(WeighColumns);

}  // namespace headrace
