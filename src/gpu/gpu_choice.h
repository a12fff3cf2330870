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

struct LearningCost {
  double cells = 0;         ///< Of a pass, each counted as the linear model's work on one.
  uint64_t host_bytes = 0;  ///< What the rest of the job needs of the budget on the CPU.
  uint64_t gpu_bytes = 0;
};

/// For --device auto: the same if the job is large, the machine has a GPU, and the budget has room for CUDA beside all
/// that the job would need on the CPU. If the GPU cannot be used, it warns.
void open_gpu_if_worthwhile(Context& context, const RunOptions& options, const LearningCost& cost);
/// Calls `learn`. If that fails on a GPU that --device auto took, it warns, and calls it again without the GPU.
void run_with_cpu_fallback(Context& context, const RunOptions& options, const std::function<void()>& learn);

}  // namespace headrace
