#include "learn/ranking.h"

#include <array>
#include <bit>
#include <cmath>

namespace headrace {
namespace {

// A row is one integer that sorts by falling score: the score's bits, then the label, then the weight's bits.
constexpr uint32_t kSign = 1U << 31;

/// Its own inverse.
uint32_t falling(uint32_t bits) { return (bits & kSign) != 0 ? bits : ~bits & ~kSign; }

}  // namespace

void Ranking::add(float score, bool positive, float weight) {
  rows_.add(uint64_t{falling(std::bit_cast<uint32_t>(score + 0.0F))} << 32 | (positive ? kSign : 0) |
            std::bit_cast<uint32_t>(weight));
}

void Ranking::descend(const std::function<void(float, double, double)>& visit) {
  std::optional<uint32_t> score;
  std::array<double, 2> weights{};
  const auto finish_score = [&] {
    if (score) visit(std::bit_cast<float>(falling(*score)), weights[1], weights[0]);
    weights = {};
  };
  rows_.ascend([&](uint64_t row) {
    if (score != row >> 32) finish_score();
    score = row >> 32;
    weights[row >> 31 & 1U] += std::bit_cast<float>(static_cast<uint32_t>(row) & ~kSign);
  });
  finish_score();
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
