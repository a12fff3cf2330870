// Whether a job learns on a GPU, and the loading of the back end.
#pragma once

#include <memory>

#include "headrace/options.h"
#include "runtime/context.h"

namespace headrace {

/// Throws a usage Error that names the cause unless there is a GPU, a driver and a back end for it.
void require_gpu();

/// Gives `context` a GPU that has passed its self-check and has room for `least_bytes`, unless it has one. Throws an
/// Error that says why not.
void open_gpu(Context& context, const RunOptions& options, uint64_t least_bytes = 0);

/// For --device auto: the same if a pass has at least this many cells and the machine has a GPU. If that cannot be
/// used, it warns.
void open_gpu_if_worthwhile(Context& context, const RunOptions& options, double cells, uint64_t least_bytes);

}  // namespace headrace
