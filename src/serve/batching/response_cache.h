// A fixed-size cache of predictions for repeated requests.
#pragma once

#include <array>
#include <mutex>

#include "base/archive.h"
#include "runtime/os/pages.h"

namespace headrace {

/// Entries are keyed by the model's digest and the request's rows, which are compared in full. The cache allocates all
/// its memory at the start, and evicts roughly the least recently used entries. It is thread-safe.
class ResponseCache {
 public:
  /// If `bytes` is 0 or very small, the cache is off.
  explicit ResponseCache(uint64_t bytes);

  [[nodiscard]] bool is_on() const { return shards_[0].log.size() > 0; }
  /// Copies the cached answers into `answers`, which must have the right size. Returns whether there was an entry.
  [[nodiscard]] bool find(const Digest& model, ByteView rows, std::span<double> answers);
  /// Adds an entry, unless it is so large that it would push out many others.
  void insert(const Digest& model, ByteView rows, std::span<const double> answers);

 private:
  struct Slot {
    uint64_t hash;
    uint64_t end;  ///< The entry's end, counted in all bytes ever written, or 0 in an empty slot.
  };
  using Bucket = std::array<Slot, 4>;

  /// Entries are appended to a circular log, and found through a table whose slots simply go out of date.
  struct Shard {
    std::mutex mutex;
    Pages<std::byte> log;
    Pages<Bucket> buckets;
    uint64_t written = 0;

    [[nodiscard]] Bucket& bucket(uint64_t hash) const { return buckets[reduce(hash >> 32, buckets.size())]; }
    void append(uint64_t hash, const Digest& model, ByteView rows, ByteView answers);
  };

  std::array<Shard, 8> shards_;
};

}  // namespace headrace
