#include "learn/ranking.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <queue>

#include "base/text.h"

namespace headrace {
namespace {

// A row is one integer that sorts by falling score: the score's bits, then the label, then the weight's bits.
constexpr uint32_t kSign = 1U << 31;

/// Its own inverse.
uint32_t falling(uint32_t bits) { return (bits & kSign) != 0 ? bits : ~bits & ~kSign; }

/// The most rows in one sort, which cannot be interrupted.
constexpr size_t kMostSortRows = 1U << 22;

}  // namespace

Ranking::Ranking(Context& context, uint64_t rows)
    : context_(context),
      memory_(context.budget().reserve(
          std::min((rows + 1) * sizeof(uint64_t), std::max(context.budget().available() / 2, 4 * kMiB)), "scoring")),
      buffer_(memory_.bytes() / sizeof(uint64_t)),
      scratch_(context) {}

void Ranking::add(float score, bool positive, float weight) {
  if (size_ == buffer_.size()) spill();
  buffer_[size_++] = uint64_t{falling(std::bit_cast<uint32_t>(score + 0.0F))} << 32 | (positive ? kSign : 0) |
                     std::bit_cast<uint32_t>(weight);
}

std::vector<std::span<uint64_t>> Ranking::sort_buffer() {
  const size_t step = std::min(size_ / context_.pool().size() + 4096, kMostSortRows);
  std::vector<std::span<uint64_t>> pieces;
  for (size_t first = 0; first < size_; first += step)
    pieces.push_back(buffer_.span().subspan(first, std::min(step, size_ - first)));
  context_.pool().for_each(pieces.size(), context_.pool().size(), [&](size_t piece, unsigned) {
    context_.check_cancelled();
    std::ranges::sort(pieces[piece]);
  });
  return pieces;
}

void Ranking::spill() {
  for (const std::span piece : sort_buffer()) runs_.push_back({scratch_.append(std::as_bytes(piece)), piece.size()});
  size_ = 0;
}

void Ranking::descend(const std::function<void(float, double, double)>& visit) {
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
    const auto score = static_cast<uint32_t>(heads.top().first >> 32);
    std::array<double, 2> weights{};
    while (!heads.empty() && heads.top().first >> 32 == score) {
      const auto [row, run] = heads.top();
      heads.pop();
      weights[row >> 31 & 1U] += std::bit_cast<float>(static_cast<uint32_t>(row) & ~kSign);
      advance(run);
    }
    visit(std::bit_cast<float>(falling(score)), weights[1], weights[0]);
    context_.check_cancelled();
  }
}

Ranking::Areas Ranking::areas() {
  Areas sums;
  double positives = 0;
  double negatives = 0;
  descend([&](float, double positive, double negative) {
    sums.roc += negative * (positives + positive / 2);
    positives += positive;
    negatives += negative;
    if (positive > 0) sums.precision_recall += positive * positives / (positives + negatives);
  });
  if (positives == 0 || negatives == 0) return {NAN, NAN};
  return {sums.roc / positives / negatives, sums.precision_recall / positives};
}

}  // namespace headrace
