#include "store/memory_tier.h"

#include <algorithm>

#include "base/text.h"

namespace headrace {

std::optional<ByteView> MemoryTier::find(const Digest& key, size_t chunk) const {
  if (!keep_free_) return std::nullopt;
  const Shard& shard = shards_[shard_of(key, chunk)];
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.chunks.find({key, chunk});
  return found == shard.chunks.end() ? std::nullopt : std::optional(found->second);
}

bool MemoryTier::offer(const Digest& key, size_t chunk, ByteView bytes) {
  if (!keep_free_) return false;
  constexpr size_t kIndexBytes = 128;  // The cost of one item in a shard.
  const size_t size = (bytes.size() + 63) / 64 * 64;
  std::unique_lock lock(slab_mutex_);
  if (slabs_.empty() || slabs_.back().used + size > slabs_.back().bytes.size()) {
    const size_t slab_size = std::max<size_t>(size, slabs_.empty() ? kMiB : 8 * kMiB);
    const size_t index_bytes = slab_size / std::max<size_t>(size, 1024) * kIndexBytes;
    std::optional<Reservation> memory = budget_.try_reserve(slab_size + index_bytes, *keep_free_, "the cache");
    if (!memory) return false;
    slabs_.push_back({std::move(*memory), Pages<std::byte>(slab_size)});
  }
  const std::span place = slabs_.back().bytes.span().subspan(slabs_.back().used, bytes.size());
  slabs_.back().used += size;
  lock.unlock();
  std::ranges::copy(bytes, place.begin());
  Shard& shard = shards_[shard_of(key, chunk)];
  const std::scoped_lock shard_lock(shard.mutex);
  shard.chunks.emplace(std::pair(key, chunk), place);
  return true;
}

void MemoryTier::clear() {
  for (Shard& shard : shards_) shard.chunks.clear();
  slabs_.clear();
}

}  // namespace headrace
