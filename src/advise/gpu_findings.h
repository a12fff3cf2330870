#pragma once

#include "headrace/planning.h"

namespace headrace {

/// What NVIDIA's management library, if there is one, and the environment say of the GPUs. It starts no CUDA.
[[nodiscard]] std::vector<Finding> gpu_findings();

}  // namespace headrace
