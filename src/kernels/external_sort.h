// An external merge sort, for more keys than fit in the memory budget.
#pragma once

#include <algorithm>
#include <queue>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "kernels/kernels.h"
#include "runtime/os/pages.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Maps the bits of a float to an integer, such that larger floats give smaller integers. It is its own inverse.
template <std::unsigned_integral Bits>
constexpr Bits descending_bits(Bits bits) {
  constexpr Bits kSign = ~(~Bits{0} >> 1);
  return (bits & kSign) != 0 ? bits : ~bits & ~kSign;
}

template <class Key>
void sort_keys(std::span<Key> keys) {
  std::ranges::sort(keys, std::less());
}
/// Moves the `count` lowest keys to the front.
template <class Key>
void partition_keys(std::span<Key> keys, size_t count) {
  std::ranges::nth_element(keys, keys.begin() + count, std::less());
}
inline void sort_keys(std::span<uint64_t> keys) { vector_kernels().sort_integers(keys.data(), keys.size()); }
inline void partition_keys(std::span<uint64_t> keys, size_t count) {
  vector_kernels().partition_integers(keys.data(), keys.size(), count);
}

/// Sorts any number of keys, and spills sorted runs to a scratch file if they do not fit in the budget. The sort is not
/// stable, so keys that compare equal must be interchangeable.
template <class Key>
class ExternalSort {
 public:
  /// Reserves a buffer for `keys` keys, but no more than half of the available budget or 4 MiB, whichever is larger.
  ExternalSort(Context& context, uint64_t keys, std::string_view purpose);

  void add(const Key& key) {
    if (size_ == buffer_.size()) spill();
    buffer_[size_++] = key;
  }
  /// Makes sure that the next `keys` calls of `add` do not use the thread pool. They must fit in 4 MiB.
  void make_room(size_t keys) {
    if (size_ + keys > buffer_.size() && !fits_) spill();
  }
  /// Visits every key in ascending order. It may be called more than once.
  void ascend(const std::function<void(const Key&)>& visit);

 private:
  /// The work on one run cannot be cancelled at first, so it has at most this many keys.
  static constexpr size_t kMaxRunKeys = 1U << 25;
  static constexpr size_t kMaxSortKeys = 1U << 22;
  static constexpr size_t kMinSortKeys = 1U << 14;

  struct Run {
    uint64_t address;
    size_t size;
  };

  /// Halves a run at its median until each thread has a piece, and sorts the pieces.
  void sort_run(std::span<Key> run);
  /// Sorts the buffer in runs, and returns them.
  std::vector<std::span<Key>> sort_buffer();
  void spill();

  Context& context_;
  Reservation memory_;
  Pages<Key> buffer_;
  const bool fits_;  ///< The buffer has room for all keys.
  size_t size_ = 0;
  ScratchFile scratch_;
  std::vector<Run> runs_;
};

template <class Key>
ExternalSort<Key>::ExternalSort(Context& context, uint64_t keys, std::string_view purpose)
    : context_(context),
      memory_(context.budget().reserve(
          std::min((keys + 1) * sizeof(Key), std::max(context.budget().available() / 2, 4 * kMiB)), purpose)),
      buffer_(memory_.bytes() / sizeof(Key)),
      fits_(buffer_.size() > keys),
      scratch_(context) {}

template <class Key>
void ExternalSort<Key>::sort_run(std::span<Key> run) {
  if (std::ranges::is_sorted(run, std::less())) return;
  ThreadPool& pool = context_.pool();
  const auto piece = [&](size_t index, size_t count) {
    return std::span(run.begin() + run.size() * index / count, run.begin() + run.size() * (index + 1) / count);
  };
  size_t pieces = 1;
  for (; run.size() / pieces > (pieces < pool.size() ? kMinSortKeys : kMaxSortKeys); pieces *= 2) {
    pool.for_each(pieces, pool.size(), [&](size_t p, unsigned) {
      context_.check_cancelled();
      partition_keys(piece(p, pieces), piece(2 * p, 2 * pieces).size());
    });
  }
  pool.for_each(pieces, pool.size(), [&](size_t p, unsigned) {
    context_.check_cancelled();
    sort_keys(piece(p, pieces));
  });
}

template <class Key>
std::vector<std::span<Key>> ExternalSort<Key>::sort_buffer() {
  std::vector<std::span<Key>> runs;
  for (size_t first = 0; first < size_; first += kMaxRunKeys)
    sort_run(runs.emplace_back(buffer_.span().subspan(first, std::min(kMaxRunKeys, size_ - first))));
  return runs;
}

template <class Key>
void ExternalSort<Key>::spill() {
  for (const std::span piece : sort_buffer()) runs_.push_back({scratch_.append(std::as_bytes(piece)), piece.size()});
  size_ = 0;
}

template <class Key>
void ExternalSort<Key>::ascend(const std::function<void(const Key&)>& visit) {
  if (!runs_.empty()) spill();
  std::vector<std::span<Key>> loaded = sort_buffer();
  if (loaded.size() == 1) {
    for (const Key& key : loaded[0]) {
      visit(key);
      context_.check_cancelled();
    }
    return;
  }
  std::vector<Run> unread = runs_;
  loaded.resize(std::max(loaded.size(), unread.size()));
  using Head = std::pair<Key, size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto advance = [&](size_t run) {
    if (loaded[run].empty() && !unread.empty()) {  // Each spilled run has its own share of the buffer.
      const size_t share = buffer_.size() / unread.size();
      loaded[run] = buffer_.span().subspan(run * share, std::min(share, unread[run].size));
      scratch_.read(unread[run].address, std::as_writable_bytes(loaded[run]));
      unread[run] = {unread[run].address + loaded[run].size_bytes(), unread[run].size - loaded[run].size()};
    }
    if (loaded[run].empty()) return;
    heads.emplace(loaded[run].front(), run);
    loaded[run] = loaded[run].subspan(1);
  };
  for (size_t run = 0; run < loaded.size(); ++run) advance(run);
  while (!heads.empty()) {
    const auto [key, run] = heads.top();
    heads.pop();
    visit(key);
    advance(run);
    context_.check_cancelled();
  }
}

}  // namespace headrace
