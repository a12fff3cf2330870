#include "metrics/sorted_scores.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "metrics/trade_offs.h"

namespace headrace {
namespace {

// A row is one integer that sorts by falling score: its group, the score's bits, the label, and the weight's bits.
constexpr uint32_t kSign = 1U << 31;
constexpr double kMinWidth = 0x1p-24;

}  // namespace

void SortedScores::add(float score, bool positive, float weight, size_t group) {
  const uint64_t row = uint64_t{descending_bits(std::bit_cast<uint32_t>(score + 0.0F))} << 32 | (positive ? kSign : 0) |
                       std::bit_cast<uint32_t>(weight);
  rows_.add(std::rotr(uint64_t{group}, shift_) | row >> shift_);
}

ScoreWalk SortedScores::walk() {
  return [this](const std::function<void(const ScoreLevel&)>& visit) {
    std::optional<uint64_t> current;
    ScoreLevel level;
    rows_.ascend([&](uint64_t key) {
      const uint64_t row = key << shift_;
      if (current != key >> (32 - shift_)) {
        if (current) visit(level);
        current = key >> (32 - shift_);
        level = {*current >> 32, std::bit_cast<float>(descending_bits(static_cast<uint32_t>(row >> 32)))};
      }
      double& class_weight = (row & kSign) != 0 ? level.positive : level.negative;
      class_weight += std::bit_cast<float>(static_cast<uint32_t>(row) & ~kSign);
    });
    if (current) visit(level);
  };
}

void LevelSketch::add(const ScoreLevel& level) {
  const auto cell = [&](float score) { return width == 0 ? score : std::floor(score / width); };
  if (!levels.empty() && cell(levels.back().score) == cell(level.score)) {
    levels.back() = {0, level.score, levels.back().positive + level.positive, levels.back().negative + level.negative};
    return;
  }
  levels.push_back({0, level.score, level.positive, level.negative});
  if (levels.size() <= capacity) return;
  width = std::max(2 * width, kMinWidth);
  for (const ScoreLevel& narrower : std::exchange(levels, {})) add(narrower);
}

void LevelSketch::merge(const LevelSketch& other) {
  std::vector<ScoreLevel> both;
  std::ranges::merge(std::exchange(levels, {}), other.levels, std::back_inserter(both), std::greater(),
                     &ScoreLevel::score, &ScoreLevel::score);
  width = std::max(width, other.width);
  for (const ScoreLevel& level : both) add(level);
}

ScoreWalk LevelSketch::walk() const {
  return
      [this](const std::function<void(const ScoreLevel&)>& visit) { std::ranges::for_each(levels, std::cref(visit)); };
}

std::vector<Areas> areas_of(const ScoreWalk& walk, size_t groups) {
  std::vector<Areas> sums(groups);
  std::vector<ScoreLevel> totals(groups);
  TradeOffs trade_offs;
  walk([&](const ScoreLevel& level) {
    ScoreLevel& above = totals[level.group];
    sums[level.group].roc += level.negative * (above.positive + level.positive / 2);
    above.positive += level.positive;
    above.negative += level.negative;
    if (groups == 1) trade_offs.add(above.positive, above.negative);
    if (level.positive > 0)
      sums[level.group].precision_recall += level.positive * above.positive / (above.positive + above.negative);
  });
  for (size_t g = 0; g < groups; ++g) {
    const ScoreLevel& all = totals[g];
    sums[g] = all.positive == 0 || all.negative == 0
                  ? Areas{NAN, NAN}
                  : Areas{sums[g].roc / all.positive / all.negative, sums[g].precision_recall / all.positive,
                          all.positive / (all.positive + all.negative), trade_offs.points()};
  }
  return sums;
}

}  // namespace headrace
