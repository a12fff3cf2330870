// What a GPU back end provides.
#pragma once

#include <string>
#include "gpu/gpu_kernels.h"

namespace headrace {

/// Each does its work in order. Nothing orders one against the other, or against the host, but a wait.
enum class Stream : uint8_t { kCompute, kCopy };
inline constexpr size_t kStreams = 2;

/// A point in a stream's work. Later ones have higher numbers, and 0 is its start.
struct StreamMark {
  Stream stream = Stream::kCompute;
  uint64_t number = 0;
};

/// Calls that take a stream, and all arithmetic, return before the work is done. A failure throws an Error, perhaps
/// from a later call. For one thread at a time.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual uint64_t free_bytes() const = 0;

  /// Aligned to 256 bytes, or null if there is no room. Neither kind may be released while queued work uses it.
  [[nodiscard]] virtual std::byte* reserve(size_t bytes) = 0;
  virtual void release(std::byte* memory) noexcept = 0;
  /// Host memory that copies can use.
  [[nodiscard]] virtual std::byte* pin(size_t bytes) = 0;
  virtual void unpin(std::byte* memory) noexcept = 0;

  [[nodiscard]] virtual StreamMark mark(Stream stream) noexcept = 0;
  virtual void wait(Stream waiting, StreamMark mark) = 0;
  /// Blocks the caller.
  virtual void finish(StreamMark mark) = 0;

  /// Between pinned memory and the device's, either way.
  virtual void copy(Stream stream, void* to, const void* from, size_t bytes) = 0;
  virtual void clear(Stream stream, void* memory, size_t bytes) = 0;

  // These three are on the compute stream, and give the same bits each time.

  virtual void launch(uint32_t count, const Kernel& kernel) = 0;
  /// Sets `out`, which is fp32 and not transposed, to a times b, which have one precision. Sums are in fp32.
  virtual void multiply(const Matrix& a, const Matrix& b, const Matrix& out) = 0;
  /// Adds the numbers, in fp64, to `*total`.
  virtual void add_up(const float* numbers, size_t count, double* total) = 0;

  /// Nested ranges of the calling thread's time, for a profiler. Any thread may call these.
  virtual void begin_range(const char* name) noexcept = 0;
  virtual void end_range() noexcept = 0;
};

}  // namespace headrace

/// What a back end's library exports. The caller owns the result. Throws an Error that says why if there is no GPU.
extern "C" __attribute__((visibility("default"))) headrace::Device* headrace_open_device();
