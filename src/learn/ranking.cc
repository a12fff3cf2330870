#include "learn/ranking.h"

#include <bit>
#include <cmath>

namespace headrace {
namespace {

// A row is one integer that sorts by falling score: its group, the score's bits, the label, and the weight's bits.
constexpr uint32_t kSign = 1U << 31;

/// Its own inverse.
uint32_t falling(uint32_t bits) { return (bits & kSign) != 0 ? bits : ~bits & ~kSign; }

}  // namespace

void Ranking::add(float score, bool positive, float weight, size_t group) {
  const uint64_t row = uint64_t{falling(std::bit_cast<uint32_t>(score + 0.0F))} << 32 | (positive ? kSign : 0) |
                       std::bit_cast<uint32_t>(weight);
  rows_.add(std::rotr(uint64_t{group}, shift_) | row >> shift_);
}

void Ranking::descend(const std::function<void(const Level&)>& visit) {
  std::optional<uint64_t> current;
  Level level;
  rows_.ascend([&](uint64_t key) {
    const uint64_t row = key << shift_;
    if (current != key >> (32 - shift_)) {
      if (current) visit(level);
      current = key >> (32 - shift_);
      level = {*current >> 32, std::bit_cast<float>(falling(static_cast<uint32_t>(row >> 32)))};
    }
    ((row & kSign) != 0 ? level.positive : level.negative) += std::bit_cast<float>(static_cast<uint32_t>(row) & ~kSign);
  });
  if (current) visit(level);
}

std::vector<Ranking::Areas> Ranking::areas(size_t groups) {
  std::vector<Areas> sums(groups);
  std::vector<Level> totals(groups);
  descend([&](const Level& level) {
    Level& above = totals[level.group];
    sums[level.group].roc += level.negative * (above.positive + level.positive / 2);
    above.positive += level.positive;
    above.negative += level.negative;
    if (level.positive > 0)
      sums[level.group].precision_recall += level.positive * above.positive / (above.positive + above.negative);
  });
  for (size_t g = 0; g < groups; ++g) {
    const Level& all = totals[g];
    sums[g] = all.positive == 0 || all.negative == 0
                  ? Areas{NAN, NAN}
                  : Areas{sums[g].roc / all.positive / all.negative, sums[g].precision_recall / all.positive};
  }
  return sums;
}

}  // namespace headrace
