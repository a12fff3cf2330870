// The entry point of the model server.
#pragma once

#include "headrace/options.h"

namespace headrace::serve {

/// Serves until SIGTERM or SIGINT, finishes the open requests, and returns the exit code. Once it listens, it prints
/// its addresses and models, as one JSON object if `json` is set. Throws an Error if it cannot start.
[[nodiscard]] int run_server(const ServeOptions& options, bool json, bool quiet);

}  // namespace headrace::serve
