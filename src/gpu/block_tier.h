#pragma once

#include <vector>

#include "base/hash.h"
#include "gpu/pool.h"
#include "headrace/results.h"
#include "runtime/memory_budget.h"

namespace headrace {

/// The cache's top tier: blocks that stay in whatever GPU memory nothing else needs. Passes read the blocks in cycles,
/// so the tier admits blocks until it is full, and evicts the newest first.
class BlockTier {
 public:
  /// The approximate host memory that the index needs for each block.
  static constexpr uint64_t kHostBytes = 160;
  using Key = std::pair<Digest, uint32_t>;

  BlockTier(Pool& pool, MemoryBudget& budget)
      : pool_(pool), budget_(budget), index_memory_(budget.reserve(0, "the GPU's cache")) {
    pool.set_evictor([this] { return evict(); });
  }
  BlockTier(const BlockTier&) = delete;
  BlockTier& operator=(const BlockTier&) = delete;
  ~BlockTier() { pool_.set_evictor({}); }

  /// Returns the block, or null if it is absent. Pointers from `find` and `admit` last until the pool's next
  /// `allocate`.
  [[nodiscard]] const std::byte* find(const Key& key) {
    const auto found = blocks_.find(key);
    if (found == blocks_.end()) {
      ++report_.misses;
      return nullptr;
    }
    ++report_.hits;
    report_.bytes += found->second.get_deleter().bytes;
    return found->second.get();
  }

  /// Returns memory for the copy stream to write the block to, or null if the block is not admitted.
  [[nodiscard]] std::byte* admit(const Key& key, size_t bytes) {
    // The key is already present if the table has two copies of a file.
    if (const auto found = blocks_.find(key); found != blocks_.end()) return found->second.get();
    if (!admits) return nullptr;
    const bool has_index_room = (order_.size() + 1) * kHostBytes <= index_memory_.bytes();
    if (!has_index_room && !budget_.try_grow(index_memory_, 1024 * kHostBytes)) return nullptr;
    DeviceBytes memory = pool_.try_allocate(bytes, Stream::kCopy);
    if (!memory) return nullptr;
    order_.push_back(key);
    report_.written_bytes += bytes;
    return (blocks_[key] = std::move(memory)).get();
  }

  [[nodiscard]] const TierReport& report() const { return report_; }
  [[nodiscard]] TierReport take_report() { return std::exchange(report_, {}); }

  bool admits = true;

 private:
  bool evict() {
    if (order_.empty()) return false;
    blocks_.erase(order_.back());
    order_.pop_back();
    return true;
  }

  Pool& pool_;
  MemoryBudget& budget_;
  Reservation index_memory_;
  std::map<Key, DeviceBytes> blocks_;
  std::vector<Key> order_;
  TierReport report_;
};

}  // namespace headrace
