#pragma once

#include "headrace/planning.h"
#include "train/learner.h"

namespace headrace {

/// Says how PyTorch would have to spread a network over devices of `device_bytes` each.
[[nodiscard]] DevicePlan plan_devices(const NetworkSize& network, uint64_t device_bytes);

}  // namespace headrace
