#pragma once

#include "headrace/planning.h"

namespace headrace {

/// Checks the GPUs through NVIDIA's management library, if it is installed, and the environment. It does not start
/// CUDA.
[[nodiscard]] std::vector<Finding> gpu_findings();

}  // namespace headrace
