#pragma once

#include <array>
#include <mutex>

#include "base/archive.h"
#include "runtime/os/pages.h"

namespace headrace {

/// Remembers answers by the model's digest and the request's rows, which it compares in full. It takes all its memory
/// at the start, and overwrites what has gone unused for longest, roughly. Thread-safe.
class ResponseCache {
 public:
  /// With too few bytes, as with 0, it holds nothing.
  explicit ResponseCache(uint64_t bytes);

  [[nodiscard]] bool is_on() const { return shards_[0].log.size() > 0; }
  /// Fills `answers`, whose size the caller knows, if there is an entry.
  [[nodiscard]] bool find(const Digest& model, ByteView rows, std::span<double> answers);
  /// Passes over an entry that is so large that it would push out many others.
  void insert(const Digest& model, ByteView rows, std::span<const double> answers);

 private:
  struct Slot {
    uint64_t hash;
    uint64_t end;  ///< Where its entry ends, among all bytes that were ever written. 0 in an empty slot.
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
