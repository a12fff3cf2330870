#pragma once

#include "headrace/options.h"

namespace headrace::serve {

/// Serves until SIGTERM or SIGINT, drains, and returns the exit code. Once it listens, it prints its addresses and
/// models: with `json`, as one object. Throws an Error if it cannot start.
[[nodiscard]] int run_server(const ServeOptions& options, bool json, bool quiet);

}  // namespace headrace::serve
