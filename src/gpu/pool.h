#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "gpu/device.h"

namespace headrace {

class Pool;

/// The deleter of DeviceBytes.
struct GiveBack {
  Pool* pool = nullptr;
  size_t bytes = 0;
  void operator()(std::byte* memory) const noexcept;
};

/// Memory from a Pool. Freeing it does not block: it is reused only after the work that is already queued.
using DeviceBytes = std::unique_ptr<std::byte, GiveBack>;

struct PoolUsage {
  uint64_t reserved = 0;  ///< The bytes that the pool has taken from the device.
  uint64_t used = 0;
  uint64_t largest_free = 0;  ///< The largest free piece of the reserved memory.
  uint64_t peak_used = 0;
  uint64_t stranded = 0;  ///< The most bytes that were free, in pieces, when a smaller request was refused.
};

/// A stream-ordered allocator of GPU memory, modelled on RMM's pool. It reserves slabs as it needs them, hands out the
/// best fit, and merges free neighbours.
class Pool {
 public:
  Pool(Device& device, uint64_t limit) : device_(device), limit_(limit) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Returns memory for work that is queued on `stream` from now on. If there is no room, it evicts. If there is still
  /// none, it throws an Error that says whether memory is short or only fragmented.
  [[nodiscard]] DeviceBytes allocate(size_t bytes, Stream stream);
  /// Returns null if there is no room. It never evicts, and it leaves the device some memory for CUDA itself.
  [[nodiscard]] DeviceBytes try_allocate(size_t bytes, Stream stream);

  /// Sets the function that frees one optional allocation. That function returns false if there is none left.
  void set_evictor(std::function<bool()> evict) { evict_ = std::move(evict); }
  /// Says that the job may need about this much more, so that a refusal advises enough.
  void expect(uint64_t bytes) { expected_ = bytes; }

  [[nodiscard]] uint64_t limit() const { return limit_; }
  [[nodiscard]] PoolUsage usage() const;

 private:
  friend struct GiveBack;

  struct Gap {
    size_t bytes = 0;
    /// For each stream, the number of the mark after which the gap is free.
    std::array<uint64_t, kStreams> last_use{};
  };

  [[nodiscard]] DeviceBytes carve(size_t bytes, Stream stream);
  bool grow(size_t bytes, uint64_t max_bytes);
  bool release_empty_slabs();
  void take_back(std::byte* memory, size_t bytes) noexcept;
  [[noreturn]] void refuse(size_t bytes) const;

  Device& device_;
  const uint64_t limit_;
  std::map<std::byte*, size_t> slabs_;
  std::map<std::byte*, Gap> gaps_;
  PoolUsage usage_;
  uint64_t expected_ = 0;
  bool is_device_full_ = false;
  std::function<bool()> evict_;
};

/// Waits for all of a device's work, and ignores a failure, which has been or will be reported elsewhere.
void drain(Device& device) noexcept;

}  // namespace headrace
