#pragma once

#include <memory>

#include "gpu/device.h"

namespace headrace {

/// Returns a Device that runs the kernels' own source on the CPU, at once. It says what a GPU should compute.
[[nodiscard]] std::unique_ptr<Device> make_host_reference();

}  // namespace headrace
