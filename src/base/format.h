#pragma once

#include <format>
#include <string>

#include "base/mentions.h"
#include "headrace/api.h"

namespace headrace {

HEADRACE_API std::string format_erased(std::string_view pattern, std::format_args arguments);

/// std::format, with its machinery compiled once instead of in every source file.
template <class... Arguments>
[[nodiscard]] std::string formatted(std::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return format_erased(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace headrace
