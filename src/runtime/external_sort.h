// An external merge sort, for more keys than fit in the memory budget.
#pragma once

#include <algorithm>
#include <queue>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "runtime/os/pages.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Maps the bits of a float to an integer, such that larger floats give smaller integers. It is its own inverse.
template <std::unsigned_integral Bits>
constexpr Bits descending_bits(Bits bits) {
  constexpr Bits kSign = ~(~Bits{0} >> 1);
  return (bits & kSign) != 0 ? bits : ~bits & ~kSign;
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
  /// Visits every key in ascending order. It may be called more than once.
  void ascend(const std::function<void(const Key&)>& visit);

 private:
  /// One call of std::sort cannot be cancelled, so it is given at most this many keys.
  static constexpr size_t kMaxSortKeys = 1U << 22;

  struct Run {
    uint64_t address;
    size_t size;
  };

  /// Sorts the buffer in pieces, in parallel, and returns the pieces.
  std::vector<std::span<Key>> sort_buffer();
  void spill();

  Context& context_;
  Reservation memory_;
  Pages<Key> buffer_;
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
      scratch_(context) {}

template <class Key>
std::vector<std::span<Key>> ExternalSort<Key>::sort_buffer() {
  const size_t step = std::min(size_ / context_.pool().size() + 4096, kMaxSortKeys);
  std::vector<std::span<Key>> pieces;
  for (size_t first = 0; first < size_; first += step)
    pieces.push_back(buffer_.span().subspan(first, std::min(step, size_ - first)));
  context_.pool().for_each(pieces.size(), context_.pool().size(), [&](size_t piece, unsigned) {
    context_.check_cancelled();
    if (!std::ranges::is_sorted(pieces[piece], std::less())) std::ranges::sort(pieces[piece], std::less());
  });
  return pieces;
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
