#include "analyze/anomalies/anomaly_scores.h"

#include <algorithm>
#include <bit>

#include "base/archive.h"

namespace headrace {

void AnomalyScores::add(const AnomalyScore& verdict) {
  scored_rows_ += std::isnan(verdict.score) ? 0 : 1;
  last_page_.push_back(verdict);
  if (last_page_.size() < kPageRows) return;
  pages_.push_back(scratch_.append(std::as_bytes(std::span(last_page_))));
  last_page_.clear();
}

std::vector<AnomalyScore> AnomalyScores::read(uint64_t first, size_t count) const {
  expect_intact(first + count <= rows(), "a row has no score");
  std::vector<AnomalyScore> verdicts(count);
  for (size_t done = 0; done < count;) {
    const size_t page = (first + done) / kPageRows;
    const size_t start = (first + done) % kPageRows;
    const std::span part = std::span(verdicts).subspan(done, std::min(count - done, kPageRows - start));
    if (page < pages_.size()) scratch_.read(pages_[page] + start * sizeof(AnomalyScore), std::as_writable_bytes(part));
    if (page == pages_.size()) std::copy_n(&last_page_[start], part.size(), part.begin());
    done += part.size();
  }
  return verdicts;
}

void AnomalyScores::for_each(const std::function<void(const AnomalyScore&, uint64_t)>& visit) const {
  for (uint64_t row = 0; row < rows();) {
    for (const AnomalyScore& verdict : read(row, std::min<uint64_t>(kPageRows, rows() - row))) visit(verdict, row++);
    context_.check_cancelled();
  }
}

// This is a radix select. Scores sort as their bits do, so each pass finds 16 more bits of the lowest flagged score.
ScoreThreshold AnomalyScores::cut_after(uint64_t count) const {
  uint64_t left = std::min(count, scored_rows_);
  if (left == 0) return {};
  uint64_t known = 0;
  for (int shift = 48; shift >= 0; shift -= 16) {
    std::vector<uint64_t> tallies(1U << 16);
    for_each([&](const AnomalyScore& verdict, uint64_t) {
      const uint64_t bits = std::bit_cast<uint64_t>(verdict.score) >> shift;
      if (bits >> 16 == known && !std::isnan(verdict.score)) ++tallies[bits & 0xffff];
    });
    size_t digit = tallies.size() - 1;
    while (tallies[digit] < left) {
      left -= tallies[digit];
      --digit;
    }
    known = known << 16 | digit;
  }
  ScoreThreshold cut{std::bit_cast<double>(known)};
  if (cut.score == 0) return cut;
  for_each([&](const AnomalyScore& verdict, uint64_t row) {
    if (verdict.score != cut.score || left == 0) return;
    --left;
    cut.ties_before = row + 1;
  });
  return cut;
}

}  // namespace headrace
