#pragma once

#include "gpu/gpu.h"

namespace headrace {

/// Trains a small model for each of the learners' `gpu_trials`, on `gpu` and with the same kernels on the CPU. Between
/// them, they launch every kernel of the learners, the losses and the transforms. Throws if two models differ.
void check_learning(Gpu& gpu, const std::vector<Path>& scratch_folders);

}  // namespace headrace
