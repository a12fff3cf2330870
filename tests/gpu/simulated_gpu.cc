// A back end for HEADRACE_GPU_LIBRARY, so that the whole program can be tested without a GPU.
#include <cstdlib>
#include <string_view>

#include "headrace/error.h"
#include "host_device.h"

/// SIMULATED_GPU=faulty gives one that fails its self-check, and SIMULATED_GPU=lost one that fails soon after it.
headrace::Device* headrace_open_device() {
  const char* kind = std::getenv("SIMULATED_GPU");
  headrace::HostDeviceOptions options{.computes_late = true, .copies_late = true};
  options.miscalculates = kind != nullptr && std::string_view(kind) == "faulty";
  if (kind != nullptr && std::string_view(kind) == "lost") {
    options.on_launch = [](uint32_t count, const headrace::Kernel&) {
      if (count > 100'000) throw headrace::Error(headrace::ErrorKind::kInternal, "gpu_failed", "the GPU is lost");
      return true;
    };
  }
  return headrace::make_host_device(options).release();
}
