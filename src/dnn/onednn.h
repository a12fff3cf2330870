#pragma once

#include "compute/multiplier.h"

namespace headrace {

/// What oneDNN's code and compiled kernels keep resident.
inline constexpr uint64_t kOneDnnBytes = uint64_t{40} << 20;

/// Whether the CPU has bf16 instructions, and a quick check of products with them passes.
[[nodiscard]] bool has_native_bf16();

/// Each product runs on the calling thread. With `bf16`, operands are rounded to it and sums stay in fp32. A CPU
/// without such instructions computes the same, and gains no speed.
[[nodiscard]] MultiplierFactory onednn_multipliers(bool bf16);

}  // namespace headrace
