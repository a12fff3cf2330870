#pragma once

#include <memory>
#include <optional>

#include "gpu/device.h"

namespace headrace {

struct HostDeviceOptions {
  /// A stream that is late does its work only when a wait forces it to, so work that lacks a wait goes wrong.
  bool computes_late = false;
  bool copies_late = false;
  uint64_t bytes = uint64_t{1} << 30;
  /// It sees each launch, and may throw. If it returns false, the kernel does nothing.
  std::function<bool(uint32_t count, const Kernel&)> on_launch;
  /// These two are to show that the checks notice.
  bool miscalculates = false;
  std::optional<Stream> ignores_waits_of;
};

/// A Device that runs the kernels' own source on the CPU. A late one runs their indices backwards.
[[nodiscard]] std::unique_ptr<Device> make_host_device(const HostDeviceOptions& options);

}  // namespace headrace
