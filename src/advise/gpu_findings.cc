#include "advise/gpu_findings.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/text.h"
#include "runtime/os/file.h"
#include "runtime/os/file_system.h"
#include "runtime/os/own_files.h"

namespace headrace {
namespace {

using enum Finding::Status;

/// The CUDA version that the back end is built with, in NVML's encoding: 12040 is 12.4.
constexpr int kRuntime = HEADRACE_CUDA_VERSION;
constexpr int kMinCapability = 8;

// NVML's statuses.
constexpr int kNoPermission = 4;
constexpr int kDriverNotLoaded = 9;
constexpr int kBlockedBySystem = 17;
constexpr int kLibraryMismatch = 18;

using Handle = void*;

class Nvml {
 public:
  Nvml() : library_(::dlopen("libnvidia-ml.so.1", RTLD_NOW)), status_(call("nvmlInit_v2")) {}
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (status_ == 0) call("nvmlShutdown");
  }

  [[nodiscard]] bool is_installed() const { return library_ != nullptr; }
  [[nodiscard]] int start_status() const { return status_; }

  /// Calls an NVML function, and returns its status: 0 for success, and -1 if the library lacks the function.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {  // NOLINT(modernize-use-nodiscard)
    void* function = library_ != nullptr ? ::dlsym(library_, name) : nullptr;
    return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
  }
  [[nodiscard]] std::string text(const char* name, auto... arguments) const {
    std::array<char, 128> buffer{};
    call(name, arguments..., buffer.data(), static_cast<unsigned>(buffer.size() - 1));
    return printable(buffer.data());
  }

 private:
  void* const library_;
  const int status_;
};

struct Card {
  std::string name;
  std::string uuid;
  uint64_t bytes = 0;
  uint64_t free_bytes = 0;
};

Card card_of(const Nvml& nvml, Handle device) {
  // This has the layout of nvmlMemory_t.
  struct {
    unsigned long long total = 0;
    unsigned long long free = 0;
    unsigned long long used = 0;
  } memory;
  nvml.call("nvmlDeviceGetMemoryInfo", device, static_cast<void*>(&memory));
  return {nvml.text("nvmlDeviceGetName", device), nvml.text("nvmlDeviceGetUUID", device), memory.total, memory.free};
}

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional(value) : std::nullopt;
}

std::string cuda_text(int version) { return formatted("{}.{}", version / 1000, version % 1000 / 10); }

Finding hidden_by_container(const std::string& sign) {
  const std::optional<std::string> given = variable("NVIDIA_VISIBLE_DEVICES");
  return {"gpu_container", kFault, sign + (given ? formatted(" (NVIDIA_VISIBLE_DEVICES={})", quote(*given)) : ""),
          "Start the container with --gpus all or, in Kubernetes, ask for nvidia.com/gpu. The host needs NVIDIA's "
          "Container Toolkit."};
}

Finding without_nvml() {
  if (kernel_has_nvidia_driver())
    return hidden_by_container("the host has NVIDIA's driver, but its libraries are not here");
  return {"gpu", kNote, "there is no NVIDIA driver, so jobs run on the CPU",
          "If this machine has a GPU, install its driver."};
}

Finding failed_start(int status) {
  if (status == kNoPermission || status == kBlockedBySystem)
    return hidden_by_container("this process may not use the GPUs");
  if (status == kLibraryMismatch)
    return {"gpu_driver", kFault, "the driver's libraries and its kernel module are of different versions",
            "The driver was updated. Restart the machine."};
  return {"gpu_driver", kFault,
          status == kDriverNotLoaded ? "the driver is installed, but not loaded"
                                     : formatted("the driver does not start (NVML status {})", status),
          "Run sudo modprobe nvidia, and look at nvidia-smi. In a container, start that with --gpus all."};
}

Finding driver_finding(const Nvml& nvml) {
  int supported = 0;
  nvml.call("nvmlSystemGetCudaDriverVersion", &supported);
  const std::string message =
      formatted("driver {} supports CUDA {}, and headrace uses {}", nvml.text("nvmlSystemGetDriverVersion"),
                cuda_text(supported), cuda_text(kRuntime));
  if (supported / 1000 >= kRuntime / 1000) return {"gpu_driver", kOk, message};
  return {"gpu_driver", kFault, message,
          formatted("Update the driver to one for CUDA {}, or build headrace with an nvcc that this one supports.",
                    kRuntime / 1000)};
}

/// Returns the GPU's MIG slices, or nothing if it is not in MIG mode.
std::optional<std::vector<Card>> slices_of(const Nvml& nvml, Handle device) {
  unsigned mode = 0;
  unsigned pending = 0;
  if (nvml.call("nvmlDeviceGetMigMode", device, &mode, &pending) != 0 || mode == 0) return std::nullopt;
  unsigned max_slices = 0;
  nvml.call("nvmlDeviceGetMaxMigDeviceCount", device, &max_slices);
  std::vector<Card> slices;
  for (unsigned i = 0; i < max_slices; ++i) {
    if (Handle slice = nullptr; nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", device, i, &slice) == 0)
      slices.push_back(card_of(nvml, slice));
  }
  return slices;
}

Finding mig_finding(unsigned index, const std::vector<Card>& slices) {
  if (slices.empty()) {
    return {"gpu_mig", kFault, formatted("GPU {} is in MIG mode and has no slice, so CUDA cannot use it", index),
            formatted("Have its owner create one with nvidia-smi mig -cgi PROFILE -C, or turn MIG off with nvidia-smi "
                      "-i {} -mig 0.",
                      index)};
  }
  const Card largest = std::ranges::max(slices, {}, &Card::bytes);
  return {"gpu_mig", kNote,
          formatted("GPU {} is cut into {}. A process gets just one, and the largest has {}", index,
                    plural(slices.size(), "MIG slice"), format_bytes(largest.bytes)),
          formatted("Choose it with CUDA_VISIBLE_DEVICES={}.", largest.uuid)};
}

/// Reports the GPUs that CUDA_VISIBLE_DEVICES hides. CUDA reads that list up to the first entry that names no GPU.
std::optional<Finding> visibility_finding(unsigned count, const std::vector<std::string>& uuids) {
  const std::optional<std::string> given = variable("CUDA_VISIBLE_DEVICES");
  if (!given) return std::nullopt;
  const std::vector<std::string> entries = split(*given, ',');
  const auto unknown = std::ranges::find_if_not(entries, [&](const std::string& entry) {
    const std::string name(trim(entry));
    if (name.empty()) return false;
    if (std::ranges::all_of(name, is_digit)) return name.size() < 6 && std::stoul(name) < count;
    return std::ranges::any_of(uuids, [&](const std::string& uuid) { return uuid.starts_with(name); });
  });
  const auto shown = static_cast<size_t>(unknown - entries.begin());
  if (shown >= count) return std::nullopt;
  return Finding{
      "gpu_visible", shown == 0 ? kFault : kNote,
      formatted("CUDA_VISIBLE_DEVICES={} hides {} of {}", quote(*given), count - shown, plural(count, "GPU")),
      "To use them all, unset it. nvidia-smi -L lists what it may name."};
}

}  // namespace

std::vector<Finding> gpu_findings() {
  const Nvml nvml;
  if (!nvml.is_installed()) return {without_nvml()};
  if (nvml.start_status() != 0) return {failed_start(nvml.start_status())};
  std::vector<Finding> findings{driver_finding(nvml)};
  unsigned count = 0;
  nvml.call("nvmlDeviceGetCount_v2", &count);
  if (count == 0) findings.push_back(hidden_by_container("the driver runs, but shows no GPU"));
  std::vector<std::string> uuids;
  for (unsigned index = 0; index < count; ++index) {
    Handle device = nullptr;
    if (nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device) != 0) {
      findings.push_back(hidden_by_container(formatted("this process may not use GPU {}", index)));
      continue;
    }
    const Card card = card_of(nvml, device);
    uuids.push_back(card.uuid);
    int major = kMinCapability;
    int minor = 0;
    nvml.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor);
    const std::string message =
        formatted("GPU {} is {}, of compute capability {}.{}, with {} of {} free", index, card.name, major, minor,
                  format_bytes(card.free_bytes), format_bytes(card.bytes));
    findings.push_back(major >= kMinCapability ? Finding{"gpu", kOk, message}
                                               : Finding{"gpu", kFault, message,
                                                         "headrace is built for 8.0 and later. Pass --device cpu."});
    if (const auto slices = slices_of(nvml, device)) {
      findings.push_back(mig_finding(index, *slices));
      std::ranges::transform(*slices, std::back_inserter(uuids), &Card::uuid);
    }
  }
  if (const std::optional<Finding> hidden = visibility_finding(count, uuids)) findings.push_back(*hidden);
  if (count > 0 && find_library("libheadrace_cuda.so").empty())
    findings.push_back({"gpu_build", kFault, "this headrace was built without its CUDA back end",
                        "Build it where nvcc is on the PATH."});
  return findings;
}

}  // namespace headrace
