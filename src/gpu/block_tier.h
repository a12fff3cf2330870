#pragma once

#include <vector>

#include "base/hash.h"
#include "gpu/pool.h"
#include "headrace/results.h"
#include "runtime/memory_budget.h"

namespace headrace {

/// The cache's top tier: blocks that stay in whatever GPU memory nothing else needs. Passes go round in cycles, so it
/// admits until it is full, and gives way from the newest.
class BlockTier {
 public:
  /// The host keeps about this much for each block.
  static constexpr uint64_t kHostBytes = 160;
  using Key = std::pair<Digest, uint32_t>;

  BlockTier(Pool& pool, MemoryBudget& budget)
      : pool_(pool), budget_(budget), index_memory_(budget.reserve(0, "the GPU's cache")) {
    pool.set_evictor([this] { return evict(); });
  }
  BlockTier(const BlockTier&) = delete;
  BlockTier& operator=(const BlockTier&) = delete;
  ~BlockTier() { pool_.set_evictor({}); }

  /// Null if it is not there. Like what `admit` returns, it lasts until the pool's next `allocate`.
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

  /// Room for the copy stream to write the block to, or null.
  [[nodiscard]] std::byte* admit(const Key& key, size_t bytes) {
    if (const auto found = blocks_.find(key); found != blocks_.end()) return found->second.get();  // Of a file's copy.
    const bool has_index_room = (order_.size() + 1) * kHostBytes <= index_memory_.bytes();
    if (!admits || (!has_index_room && !budget_.try_grow(index_memory_, 1024 * kHostBytes))) return nullptr;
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
