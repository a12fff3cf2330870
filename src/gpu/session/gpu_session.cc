#include "gpu/session/gpu_session.h"

#include <dlfcn.h>

#include "base/text.h"
#include "gpu/feed.h"
#include "gpu/session/self_check.h"
#include "runtime/os/machine.h"
#include "runtime/os/own_files.h"

namespace headrace {
namespace {

/// With fewer cells than this, two cores finish learning in about the time that CUDA takes to start.
constexpr double kMinCells = 2.5e8;
/// With a smaller memory budget than this, --device auto does not spend any of it on CUDA.
constexpr uint64_t kMinAutomaticBudget = 2 * kGiB;
constexpr double kUsualShare = 0.8;
/// The host memory for the pinned buffers that feed the GPU, with room to spare.
constexpr uint64_t kFeedingBytes = 256 * kMiB;
constexpr uint64_t kSelfCheckBytes = 16 * kMiB;
constexpr const char* kBackEnd = "libheadrace_cuda.so";

Error no_gpu(const std::string& cause, const std::string& remedy) {
  return {ErrorKind::kUsage, "no_device", "CUDA cannot be used: " + cause, remedy};
}

const char* chosen_library() {
  const char* path = std::getenv("HEADRACE_GPU_LIBRARY");
  return path != nullptr && *path != '\0' ? path : nullptr;
}

/// Returns why the driver shows no GPU, or nothing if it shows one.
std::optional<Error> driver_fault() {
  constexpr int kNoDevice = 100;
  if (chosen_library() != nullptr) return std::nullopt;
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  const auto start = reinterpret_cast<int (*)(unsigned)>(driver != nullptr ? ::dlsym(driver, "cuInit") : nullptr);
  if (start == nullptr) {
    constexpr std::string_view kDockerOption = "--gpus all";  // Not a message.
    return no_gpu(
        "there is no NVIDIA driver (libcuda.so.1)",
        formatted("Install it or, in a container, start that with {}. Or pass [--device cpu]."_msg, kDockerOption));
  }
  const int status = start(0);
  if (status == 0) return std::nullopt;
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"); status == kNoDevice && visible != nullptr)
    return no_gpu(formatted("CUDA_VISIBLE_DEVICES={} names no GPU", quote(visible)), "Unset it, or see nvidia-smi -L.");
  if (status == kNoDevice) return no_gpu("the driver finds no GPU", "Look at nvidia-smi, or pass [--device cpu]."_msg);
  const char* reason = nullptr;
  if (const auto explain = reinterpret_cast<int (*)(int, const char**)>(::dlsym(driver, "cuGetErrorString")))
    explain(status, &reason);
  return no_gpu(
      formatted("the driver does not start: {} ({})", printable(reason != nullptr ? reason : "error"), status),
      "Look at nvidia-smi. After an update of the driver, restart the machine.");
}

std::string back_end() {
  if (chosen_library() != nullptr) return chosen_library();
  const std::string path = find_library(kBackEnd);
  if (path.empty())
    throw no_gpu("this headrace was built without nvcc",
                 "Build it where nvcc is on the PATH, or pass [--device cpu]."_msg);
  return path;
}

std::unique_ptr<Device> load_device() {
  const std::string path = back_end();
  void* library = ::dlopen(path.c_str(), RTLD_NOW);
  void* open = library != nullptr ? ::dlsym(library, "headrace_open_device") : nullptr;
  if (open == nullptr) {
    throw no_gpu(printable(::dlerror()), "Install headrace again, or pass [--device cpu]."_msg);
  }
  return std::unique_ptr<Device>(reinterpret_cast<decltype(&headrace_open_device)>(open)());
}

bool has_back_end() { return chosen_library() != nullptr || !find_library(kBackEnd).empty(); }

}  // namespace

void require_gpu() {
  if (const std::optional<Error> fault = driver_fault()) throw Error(*fault);
  std::ignore = back_end();
}

// The check has a pool of its own, so that it leaves nothing in the job's.
void GpuSession::run_self_check(const std::shared_ptr<Device>& device) {
  Gpu gpu(device, kSelfCheckBytes, context_.budget());
  check_against_reference(gpu);
  check_learning_(gpu, context_.scratch_folders());
}

void GpuSession::open(uint64_t min_bytes) {
  if (gpu_ != nullptr) return;
  require_gpu();
  MemoryBudget& budget = context_.budget();
  std::unique_ptr<Gpu> gpu;
  budget.expect_more(kCudaHostBytes + kFeedingBytes);
  if (cuda_memory_.bytes() == 0) cuda_memory_ = budget.reserve(kCudaHostBytes, "CUDA");
  const uint64_t before = resident_bytes();
  context_.timed("gpu_start", [&] {
    const std::shared_ptr<Device> device = load_device();
    const uint64_t free = device->free_bytes();
    const uint64_t limit = options_.gpu_memory.value_or(static_cast<uint64_t>(kUsualShare * static_cast<double>(free)));
    if (const uint64_t room = std::min(limit, free); room < min_bytes)
      throw no_gpu(
          formatted("the job may need {} on the GPU, and can have {}", format_bytes(min_bytes), format_bytes(room)),
          "");
    if (limit > free)
      context_.warn("gpu_memory", formatted("[--gpu-memory] is {}, but the GPU has only {} free"_msg,
                                            format_bytes(limit), format_bytes(free)));
    run_self_check(device);
    gpu = std::make_unique<Gpu>(device, limit, budget);
    gpu->pool().expect(Feed::kUsualBytes + 256 * kMiB);
  });
  if (const uint64_t taken = std::max(resident_bytes(), before) - before; taken > kCudaHostBytes)
    budget.grow(cuda_memory_, taken - kCudaHostBytes, "CUDA");
  gpu_ = std::move(gpu);
  context_.profiler().show_phases_to(gpu_.get());
}

void GpuSession::open_if_worthwhile(const LearningCost& cost) {
  if (options_.device != DeviceChoice::kAuto) return;
  const bool has_tried = cuda_memory_.bytes() > 0;
  const bool fits_beside_cuda = context_.budget().limit() >= kMinAutomaticBudget &&
                                context_.budget().available() >= cost.host_bytes + kCudaHostBytes + kFeedingBytes;
  // Starting the driver takes time and memory, so it comes last.
  if (has_tried || cost.cells < kMinCells || !fits_beside_cuda || !has_back_end() || driver_fault()) return;
  try {
    open(cost.gpu_bytes);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    context_.warn("gpu_unused", "training stays on the CPU. " + split(error.marked(), '\n').front());
  }
}

void GpuSession::run_with_cpu_fallback(const std::function<void()>& learn) {
  try {
    learn();
    return;
  } catch (const Error& error) {
    const bool may_be_the_gpu =
        error.kind() != ErrorKind::kInterrupted && error.kind() != ErrorKind::kData && error.code() != "bad_option";
    if (options_.device != DeviceChoice::kAuto || gpu_ == nullptr || !may_be_the_gpu) throw;
    context_.warn("gpu_unused", "training starts again on the CPU: " + split(error.marked(), '\n').front());
  }
  close();
  learn();
}

void GpuSession::close() {
  context_.profiler().show_phases_to(nullptr);
  gpu_.reset();
}

}  // namespace headrace
