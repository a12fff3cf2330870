#include "serve/batching/response_cache.h"

#include <algorithm>

namespace headrace {
namespace {

/// The start of an entry, which the rows and the answers follow.
struct Header {
  Digest model;
  uint64_t row_bytes;
  uint64_t answer_bytes;

  [[nodiscard]] uint64_t entry_bytes() const { return sizeof(Header) + row_bytes + answer_bytes; }
};

uint64_t hash_of(const Digest& model, ByteView rows) { return hash64(rows) ^ model.low; }

}  // namespace

ResponseCache::ResponseCache(uint64_t bytes) {
  constexpr uint64_t kTableShare = 6;  // A slot for about every 80 bytes of the log.
  const uint64_t each = bytes / shards_.size();
  const uint64_t buckets = std::min<uint64_t>(each / kTableShare / sizeof(Bucket), UINT32_MAX);
  if (buckets == 0) return;
  for (Shard& shard : shards_) {
    shard.buckets = Pages<Bucket>(buckets);
    shard.log = Pages<std::byte>(each - buckets * sizeof(Bucket));
    std::ranges::fill(shard.buckets.span(), Bucket{});
    std::ranges::fill(shard.log.span(), std::byte{});
  }
}

bool ResponseCache::find(const Digest& model, ByteView rows, std::span<double> answers) {
  const Header wanted{model, rows.size(), answers.size_bytes()};
  if (wanted.entry_bytes() > shards_[0].log.size() / 4) return false;
  const uint64_t hash = hash_of(model, rows);
  Shard& shard = shards_[hash % shards_.size()];
  const std::scoped_lock lock(shard.mutex);
  for (const Slot& slot : shard.bucket(hash)) {
    if (slot.hash != hash || slot.end < wanted.entry_bytes()) continue;
    const uint64_t start = slot.end - wanted.entry_bytes();
    const uint64_t age = shard.written - start;
    if (age > shard.log.size() || start % shard.log.size() + wanted.entry_bytes() > shard.log.size()) continue;
    const std::byte* entry = &shard.log[start % shard.log.size()];
    if (std::memcmp(entry, &wanted, sizeof(wanted)) != 0) continue;
    if (std::memcmp(entry + sizeof(wanted), rows.data(), rows.size()) != 0) continue;
    std::copy_n(entry + sizeof(wanted) + rows.size(), answers.size_bytes(), std::as_writable_bytes(answers).begin());
    if (age > shard.log.size() / 2) shard.append(hash, model, rows, std::as_bytes(answers));
    return true;
  }
  return false;
}

void ResponseCache::insert(const Digest& model, ByteView rows, std::span<const double> answers) {
  if (Header{model, rows.size(), answers.size_bytes()}.entry_bytes() > shards_[0].log.size() / 4) return;
  const uint64_t hash = hash_of(model, rows);
  Shard& shard = shards_[hash % shards_.size()];
  const std::scoped_lock lock(shard.mutex);
  shard.append(hash, model, rows, std::as_bytes(answers));
}

void ResponseCache::Shard::append(uint64_t hash, const Digest& model, ByteView rows, ByteView answers) {
  const Header header{model, rows.size(), answers.size()};
  if (const uint64_t room = log.size() - written % log.size(); room < header.entry_bytes()) written += room;
  std::byte* next = &log[written % log.size()];
  for (const ByteView part : {ByteView(std::as_bytes(std::span(&header, 1))), rows, answers})
    next = std::ranges::copy(part, next).out;
  written += header.entry_bytes();
  // Reuse the slot that has this hash, or else an empty one, or else the oldest.
  const auto worth = [hash](const Slot& slot) { return slot.hash == hash ? 0 : slot.end + 1; };
  *std::ranges::min_element(bucket(hash), {}, worth) = {hash, written};
}

}  // namespace headrace
