#include "train/contribution.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace headrace {

namespace {

/// The moves may be tens of MiB, so they come last, and are merged where they lie.
Bytes encode_with(const Contribution& head, ByteView moves) {
  const Bytes start = serialise(head.sums, head.drawn, head.width, head.max_drawn);
  ArchiveWriter writer(reserve_on_huge_pages(start.size() + moves.size()));
  writer.append(start);
  writer.append(moves);
  return writer.take();
}

std::pair<Contribution, ByteView> head_and_moves(ByteView bytes) {
  Contribution head;
  ArchiveReader reader(bytes);
  reader(head.sums, head.drawn, head.width, head.max_drawn);
  return {std::move(head), reader.rest()};
}

}  // namespace

Bytes Contribution::encode() const { return encode_with(*this, std::as_bytes(moves.span())); }

Contribution Contribution::decode(ByteView bytes) {
  auto [result, raw] = head_and_moves(bytes);
  result.moves = Pages<float>(raw.size() / sizeof(float));
  std::ranges::copy(raw, std::as_writable_bytes(result.moves.span()).begin());
  return std::move(result);
}

Bytes Contribution::merge(ByteView first, ByteView second) {
  auto [head, moves] = head_and_moves(first);
  const auto [other, other_moves] = head_and_moves(second);
  expect_intact(head.sums.size() == other.sums.size() && moves.size() == other_moves.size(),
                "two replicas differ in shape");
  std::ranges::transform(head.sums, other.sums, head.sums.begin(), std::plus());
  head.drawn.insert(head.drawn.end(), other.drawn.begin(), other.drawn.end());
  head.sort_and_trim_drawn();
  Bytes merged = encode_with(head, moves);
  // The head consists of whole words, so the floats are aligned.
  auto* sums = reinterpret_cast<float*>(merged.data() + merged.size() - moves.size());
  for (size_t i = 0; i < moves.size() / sizeof(float); ++i) sums[i] += item_at<float>(other_moves, i);
  return merged;
}

void Contribution::sort_and_trim_drawn() {
  std::vector<size_t> order(drawn.size() / width);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t record) { return drawn[record * width]; });
  order.resize(std::min(order.size(), max_drawn));
  std::vector<float> best;
  for (const size_t record : order) std::copy_n(&drawn[record * width], width, std::back_inserter(best));
  drawn = std::move(best);
}

}  // namespace headrace
