#pragma once

#include <string>

namespace headrace::net {

/// From `file` or, if that is empty, $HEADRACE_TOKEN. "" if there is neither. Throws a usage Error if it is blank, or
/// could not stand in a header.
[[nodiscard]] std::string bearer_token(const std::string& file);

}  // namespace headrace::net
