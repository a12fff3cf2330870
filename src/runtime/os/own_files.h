// Finds headrace's own programs and libraries, wherever they are installed.
#pragma once

#include <string>

namespace headrace {

/// Returns the path that a program has in the `bin` folder of this installation.
[[nodiscard]] std::string find_program(const std::string& name);
/// Returns the path of one of headrace's optional libraries, or "" if it is not installed.
[[nodiscard]] std::string find_library(const std::string& name);

}  // namespace headrace
