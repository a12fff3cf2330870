#pragma once

#include "base/parts.h"

namespace headrace::migration {

inline constexpr uint32_t kModelVersion = 2;

/// Turns the sections of a model file of format 2 into today's parts. Some of them are views of `body`.
[[nodiscard]] Parts model_parts(ByteView body);

}  // namespace headrace::migration
