#pragma once

#include <vector>

#include "compute/kernels.h"

namespace headrace {

/// The kernels for the widest vectors that this processor has.
[[nodiscard]] const Kernels& vector_kernels();
/// The kernels for every instruction set that was compiled and that this processor has.
[[nodiscard]] std::vector<const Kernels*> all_vector_kernels();

}  // namespace headrace
