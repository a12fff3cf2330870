// Makes a pipe, such as standard input, readable as a file.
#pragma once

#include <memory>
#include <string>

#include "runtime/context.h"
#include "runtime/os/file.h"

namespace headrace {

/// Copies a pipe to a temporary file, since data is read more than once.
[[nodiscard]] std::shared_ptr<File> spool_pipe(const Context& context, int descriptor, const std::string& name);

}  // namespace headrace
