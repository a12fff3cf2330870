#include "analyze/describe/duplicates.h"

#include "analyze/describe/value_counts.h"
#include "kernels/external_sort.h"

namespace headrace {
namespace {

constexpr uint64_t kMaxSortedRows = 1U << 25;
constexpr size_t kPiece = 1U << 16;

}  // namespace

DuplicateCounter::DuplicateCounter(Context& context, uint64_t likely_rows)
    : context_(context), one_in_(std::bit_ceil(likely_rows / kMaxSortedRows + 1)), scratch_(context) {}

void DuplicateCounter::add(std::span<const uint64_t> hashes) {
  std::vector<uint64_t> kept;
  for (size_t i = 0; i < hashes.size(); ++i) {
    if ((hashes[i] & (one_in_ - 1)) == 0) kept.push_back(hashes[i]);
    if (kept.size() < kPiece && i + 1 < hashes.size()) continue;
    pieces_.push_back({scratch_.append(std::as_bytes(std::span(kept))), kept.size()});
    kept.clear();
  }
}

Estimate DuplicateCounter::count() {
  ExternalSort<uint64_t> sorted(context_, scratch_.size() / sizeof(uint64_t), "finding duplicates");
  std::vector<uint64_t> hashes;
  for (const auto& [address, count] : pieces_) {
    hashes.resize(count);
    scratch_.read(address, std::as_writable_bytes(std::span(hashes)));
    for (const uint64_t hash : hashes) sorted.add(hash);
  }
  double copies = 0;
  double squares = 0;  // The sum, over distinct rows, of the squared number of copies.
  double run = 0;
  std::optional<uint64_t> last;
  sorted.ascend([&](uint64_t hash) {
    run = hash == last ? run + 1 : 0;
    last = hash;
    copies += run > 0 ? 1 : 0;
    squares += run > 0 ? 2 * run - 1 : 0;
  });
  const auto scale = static_cast<double>(one_in_);
  return {copies * scale, one_in_ == 1 ? 0 : kBoundStandardErrors * scale * std::sqrt(squares + 5)};
}

}  // namespace headrace
