#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "gpu/device.h"

namespace headrace {

class Pool;

struct GiveBack {
  Pool* pool = nullptr;
  size_t bytes = 0;
  void operator()(std::byte* memory) const noexcept;
};

/// Memory from a Pool. It goes back behind all work that is queued by then, so nobody waits.
using DeviceBytes = std::unique_ptr<std::byte, GiveBack>;

struct PoolUsage {
  uint64_t reserved = 0;  ///< From the device.
  uint64_t used = 0;
  uint64_t largest_free = 0;  ///< In one piece, within what is reserved.
  uint64_t peak_used = 0;
  uint64_t stranded = 0;  ///< The most that was free when a smaller request was refused.
};

/// Hands out a GPU's memory in stream order, after RMM's pool: the best fit from slabs that it reserves as it needs
/// them, with free neighbours merged.
class Pool {
 public:
  Pool(Device& device, uint64_t limit) : device_(device), limit_(limit) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Work that is queued on `stream` from now on may use it. If there is no room, it evicts. If there is still none,
  /// it throws an Error that says whether memory is short or only in pieces.
  [[nodiscard]] DeviceBytes allocate(size_t bytes, Stream stream);
  /// Null if there is no room. It never evicts, and it leaves the device some memory for CUDA itself.
  [[nodiscard]] DeviceBytes try_allocate(size_t bytes, Stream stream);

  /// Names the function that frees one optional allocation, or returns false.
  void set_evictor(std::function<bool()> evict) { evict_ = std::move(evict); }
  /// Says that the job may need about this much more, so that a refusal advises enough.
  void expect(uint64_t bytes) { expected_ = bytes; }

  [[nodiscard]] uint64_t limit() const { return limit_; }
  [[nodiscard]] PoolUsage usage() const;

 private:
  friend struct GiveBack;

  struct Gap {
    size_t bytes = 0;
    std::array<uint64_t, kStreams> last_use{};  ///< A mark's number in each stream.
  };

  [[nodiscard]] DeviceBytes carve(size_t bytes, Stream stream);
  bool grow(size_t bytes, uint64_t most);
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
