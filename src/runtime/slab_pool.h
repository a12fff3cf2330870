// Large buffers that one task after another fills.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "runtime/memory_budget.h"
#include "runtime/os/pages.h"

namespace headrace {

/// Lends buffers of one size, as far as the budget has room. It keeps those that come back until it is cleared or the
/// budget needs them, since fresh pages cost more than filling them does. Thread-safe.
class SlabPool {
 public:
  static constexpr size_t kSlabBytes = 8 << 20;

  struct Slab {
    Reservation memory;
    Pages<std::byte> bytes;
  };

  SlabPool(MemoryBudget& budget, const char* purpose)
      : budget_(budget),
        purpose_(purpose),
        reclaimer_(budget, MemoryBudget::Reclaimer::Kind::kCache, [this] { clear(); }) {}

  /// Returns nothing if a new slab would leave less than `keep_free` bytes of the budget.
  [[nodiscard]] std::optional<Slab> try_take(uint64_t keep_free);
  void give_back(Slab slab);
  void clear();

 private:
  MemoryBudget& budget_;
  const char* const purpose_;
  std::mutex mutex_;
  std::vector<Slab> spare_;
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace
