#pragma once

#include <string>

#include "kernels/multiplier.h"
#include "kernels/precision.h"

namespace headrace {

/// The resident memory of oneDNN's code and compiled kernels.
inline constexpr uint64_t kOneDnnBytes = uint64_t{40} << 20;

[[nodiscard]] std::string onednn_version();

/// Whether the CPU has bf16 instructions, and a quick check of products with them passes.
[[nodiscard]] bool has_native_bf16();

/// Returns a factory of multipliers that use oneDNN on the calling thread. Operands are rounded to `precision`, and
/// sums stay in fp32. Only bf16 gains speed, and only on a CPU with bf16 instructions.
[[nodiscard]] MultiplierFactory onednn_multipliers(Precision precision);

}  // namespace headrace
