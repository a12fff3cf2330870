#pragma once

#include "gpu/gpu.h"

namespace headrace {

/// Runs each kind of operation on a few thousand numbers, and throws an Error if a result differs from the reference's.
void check_against_reference(Gpu& gpu);
[[nodiscard]] Error failed_self_check(const Gpu& gpu, std::string_view what);

}  // namespace headrace
