// Redirects the calls that this process's libraries make to functions of the C library.
#pragma once

#include <map>
#include <string_view>

#include "headrace/api.h"

namespace headrace {

/// Points each loaded library's imports of these names at their replacements, for the life of the process. A later
/// call covers the libraries that were loaded since, and must give the same replacements. Calls must not overlap.
HEADRACE_API void redirect_imports(const std::map<std::string_view, void*>& replacements);

}  // namespace headrace
