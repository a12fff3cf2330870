#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/archive.h"
#include "runtime/memory_budget.h"
#include "runtime/os/pages.h"

namespace headrace {

/// An in-memory cache of chunks, which uses whatever the budget has left. It admits chunks until it is full and never
/// replaces any, so the hit rate of a cyclic scan is the share of the data that fits. Thread-safe, except for `clear`.
class MemoryTier {
 public:
  explicit MemoryTier(MemoryBudget& budget) : budget_(budget) {}

  /// Starts admitting, for a job that will read its chunks again. `keep_free` bytes of the budget are left alone.
  void open(uint64_t keep_free) { keep_free_ = keep_free; }
  [[nodiscard]] bool is_open() const { return keep_free_.has_value(); }
  /// Returns a cached chunk, or nothing. The bytes stay valid until `clear`.
  [[nodiscard]] std::optional<ByteView> find(const Digest& key, size_t chunk) const;
  /// Returns whether the chunk was admitted.
  bool offer(const Digest& key, size_t chunk, ByteView bytes);
  void clear();

 private:
  struct Slab {
    Reservation memory;
    Pages<std::byte> bytes;
    size_t used = 0;
  };

  using Key = std::pair<Digest, size_t>;
  /// The chunks are spread over several maps, so that threads seldom wait for the same lock.
  struct alignas(64) Shard {
    mutable std::mutex mutex;
    std::map<Key, ByteView> chunks;
  };
  static constexpr size_t kShards = 256;

  [[nodiscard]] static size_t shard_of(const Digest& key, size_t chunk) { return (key.low + chunk) % kShards; }

  MemoryBudget& budget_;
  std::optional<uint64_t> keep_free_;
  std::mutex slab_mutex_;
  std::vector<Slab> slabs_;
  std::vector<Shard> shards_{kShards};
};

}  // namespace headrace
