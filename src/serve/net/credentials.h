// Reads the bearer token that the server and its clients share.
#pragma once

#include <string>

namespace headrace::net {

/// Returns the token from `file` or, if that is empty, from $HEADRACE_TOKEN, or "" if there is neither. Throws a usage
/// Error if the token is blank or not valid in a header.
[[nodiscard]] std::string bearer_token(const std::string& file);

}  // namespace headrace::net
