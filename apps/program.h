#pragma once

#include "headrace/api.h"
#include "headrace/options.h"

namespace headrace {

using Connector = decltype(RunOptions::connect);

/// The whole command line. Returns the exit code. Without `connect`, a job on a cluster replaces this process with
/// Python.
HEADRACE_API int run_program(int argc, char** argv, const Connector& connect = {});

}  // namespace headrace
