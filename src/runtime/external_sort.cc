#include "runtime/external_sort.h"

#include <algorithm>
#include <queue>

#include "base/text.h"

namespace headrace {
namespace {

/// The most keys in one sort, which cannot be interrupted.
constexpr size_t kMostSortKeys = 1U << 22;

}  // namespace

ExternalSort::ExternalSort(Context& context, uint64_t keys, std::string_view purpose)
    : context_(context),
      memory_(context.budget().reserve(
          std::min((keys + 1) * sizeof(uint64_t), std::max(context.budget().available() / 2, 4 * kMiB)), purpose)),
      buffer_(memory_.bytes() / sizeof(uint64_t)),
      scratch_(context) {}

std::vector<std::span<uint64_t>> ExternalSort::sort_buffer() {
  const size_t step = std::min(size_ / context_.pool().size() + 4096, kMostSortKeys);
  std::vector<std::span<uint64_t>> pieces;
  for (size_t first = 0; first < size_; first += step)
    pieces.push_back(buffer_.span().subspan(first, std::min(step, size_ - first)));
  context_.pool().for_each(pieces.size(), context_.pool().size(), [&](size_t piece, unsigned) {
    context_.check_cancelled();
    if (!std::ranges::is_sorted(pieces[piece])) std::ranges::sort(pieces[piece]);
  });
  return pieces;
}

void ExternalSort::spill() {
  for (const std::span piece : sort_buffer()) runs_.push_back({scratch_.append(std::as_bytes(piece)), piece.size()});
  size_ = 0;
}

void ExternalSort::ascend(const std::function<void(uint64_t)>& visit) {
  if (!runs_.empty()) spill();
  std::vector<std::span<uint64_t>> loaded = sort_buffer();
  std::vector<Run> unread = runs_;
  loaded.resize(std::max(loaded.size(), unread.size()));
  using Head = std::pair<uint64_t, size_t>;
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
