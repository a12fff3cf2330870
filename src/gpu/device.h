// The interface that a GPU back end implements.
#pragma once

#include <string>

#include "gpu/gpu_kernels.h"

namespace headrace {

/// A queue of GPU work that runs in order. Only an explicit wait orders it against the other stream or the host.
enum class Stream : uint8_t { kCompute, kCopy };
inline constexpr size_t kStreams = 2;

/// A point in a stream's work. Later marks have higher numbers, and 0 is the start of the stream.
struct StreamMark {
  Stream stream = Stream::kCompute;
  uint64_t number = 0;
};

/// One GPU. Calls that take a stream, and all arithmetic, return before the work is done. A failure throws an Error,
/// perhaps from a later call. Use a device from one thread at a time.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual uint64_t free_bytes() const = 0;

  /// Returns device memory that is aligned to 256 bytes, or null if there is no room. Neither device memory nor pinned
  /// memory may be released while queued work uses it.
  [[nodiscard]] virtual std::byte* reserve(size_t bytes) = 0;
  virtual void release(std::byte* memory) noexcept = 0;
  /// Returns page-locked host memory, which `copy` can use.
  [[nodiscard]] virtual std::byte* pin(size_t bytes) = 0;
  virtual void unpin(std::byte* memory) noexcept = 0;

  [[nodiscard]] virtual StreamMark mark(Stream stream) noexcept = 0;
  virtual void wait(Stream waiting, StreamMark mark) = 0;
  /// Blocks the caller until the work before `mark` is done.
  virtual void finish(StreamMark mark) = 0;

  /// Copies between pinned memory and device memory, in either direction.
  virtual void copy(Stream stream, void* to, const void* from, size_t bytes) = 0;
  virtual void clear(Stream stream, void* memory, size_t bytes) = 0;

  // These three run on the compute stream, and are deterministic.

  virtual void launch(uint32_t count, const Kernel& kernel) = 0;
  /// Sets `out` to a times b, summing in fp32. `out` is fp32 and not transposed, and a and b have the same precision.
  virtual void multiply(const Matrix& a, const Matrix& b, const Matrix& out) = 0;
  /// Adds the numbers, in fp64, to `*total`.
  virtual void add_up(const float* numbers, size_t count, double* total) = 0;

  /// Marks nested ranges of the calling thread's time for a profiler. Any thread may call these two.
  virtual void begin_range(const char* name) noexcept = 0;
  virtual void end_range() noexcept = 0;
};

}  // namespace headrace

/// The entry point of a back end's library. The caller owns the result. Throws an Error that says why if there is no
/// GPU.
extern "C" __attribute__((visibility("default"))) headrace::Device* headrace_open_device();
