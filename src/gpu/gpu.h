#pragma once

#include <span>

#include "gpu/block_tier.h"
#include "runtime/context.h"

namespace headrace {

/// The host memory that is set aside for the driver and CUDA's libraries.
inline constexpr uint64_t kCudaHostBytes = uint64_t{640} << 20;

/// The deleter of PinnedBytes. It first waits for the device, since queued copies may use the memory.
struct Unpin {
  Device* device = nullptr;
  void operator()(std::byte* memory) const noexcept {
    drain(*device);
    device->unpin(memory);
  }
};
using PinnedBytes = std::unique_ptr<std::byte, Unpin>;

/// A job's GPU, with its memory pool and block cache. Use it from one thread at a time.
class Gpu final : public StageMarker {
 public:
  Gpu(std::shared_ptr<Device> device, uint64_t limit, MemoryBudget& budget);

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] Pool& pool() { return pool_; }
  [[nodiscard]] BlockTier& tier() { return tier_; }
  [[nodiscard]] PinnedBytes pin(size_t bytes) const { return {device_->pin(bytes), {device_.get()}}; }

  /// Queues a kernel for each index below `count`.
  void run(size_t count, const Kernel& kernel) const;
  template <class Body>
  void run(size_t count, const Body& body) const {
    run(count, as_kernel(body));
  }
  /// Queues a copy from pinned memory on the copy stream.
  void send(std::byte* to, const std::byte* from, size_t bytes);
  /// `upload` and `download` copy after the compute stream's queued work, and block until the copy is done.
  void upload(void* to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const void* from);

  [[nodiscard]] GpuReport report() const;
  void begin_stage(const char* name) noexcept override { device_->begin_range(name); }
  void end_stage() noexcept override { device_->end_range(); }

 private:
  const std::shared_ptr<Device> device_;
  const Reservation bounce_memory_;
  const PinnedBytes bounce_;
  Pool pool_;
  BlockTier tier_;
  uint64_t sent_bytes_ = 0;
};

/// Allocates and owns arrays on a GPU, for use on the compute stream.
class GpuArrays {
 public:
  explicit GpuArrays(Gpu& gpu) : gpu_(gpu) {}

  template <class T>
  [[nodiscard]] T* zeros(size_t count) {
    std::byte* memory = allocate(count * sizeof(T));
    gpu_.device().clear(Stream::kCompute, memory, count * sizeof(T));
    return reinterpret_cast<T*>(memory);
  }
  /// Returns a copy of `items` on the GPU, or null if `items` is empty.
  template <class T>
  [[nodiscard]] const T* copy_of(const std::vector<T>& items) {
    if (items.empty()) return nullptr;
    std::byte* memory = allocate(items.size() * sizeof(T));
    gpu_.upload(memory, std::as_bytes(std::span(items)));
    return reinterpret_cast<const T*>(memory);
  }
  /// Returns a matrix of zeros, whose rows are padded for the tensor cores.
  [[nodiscard]] Matrix matrix(Precision precision, size_t rows, size_t columns) {
    const size_t step = (columns + 7) / 8 * 8;
    return {zeros<std::byte>(rows * step * Matrix::cell_bytes(precision)), precision, rows, columns, step};
  }

 private:
  std::byte* allocate(size_t bytes) { return held_.emplace_back(gpu_.pool().allocate(bytes, Stream::kCompute)).get(); }

  Gpu& gpu_;
  std::vector<DeviceBytes> held_;
};

/// The copy of a trainer's state on a GPU. An array on the host is out of date from `of` until `copy_to_host`.
class DeviceState {
 public:
  explicit DeviceState(Gpu& gpu) : gpu_(gpu) {}

  /// Returns the GPU's copy of `host`, and uploads it first unless it is there already.
  template <class T>
  [[nodiscard]] T* of(std::span<T> host) {
    return reinterpret_cast<T*>(lend(std::as_writable_bytes(host)));
  }
  template <class T>
  [[nodiscard]] T* of_one(T& host) {
    return of(std::span(&host, 1));
  }
  [[nodiscard]] Gpu& gpu() const { return gpu_; }
  [[nodiscard]] bool is_on_device() const { return has_lent_; }
  void copy_to_host();

 private:
  struct Mirror {
    DeviceBytes memory;
    bool is_lent = false;
  };

  std::byte* lend(std::span<std::byte> host);

  Gpu& gpu_;
  std::map<std::pair<std::byte*, size_t>, Mirror> device_state_;
  bool has_lent_ = false;
};

}  // namespace headrace
