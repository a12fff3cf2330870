#include "metrics/ndcg.h"
#include "loss/ranking_loss.h"
#include "metrics/error_bars.h"

namespace headrace {
namespace {

/// Takes the rows of one group, from the highest score down.
class GroupTally {
 public:
  void add(const RankedGroups::Row& row) {
    if (row.score != tied_score_) finish_ties();
    tied_score_ = row.score;
    const double gain = relevance_gain(row.label);
    tied_gain_ += gain;
    all_gain_ += gain;
    weight_ += row.weight;
    ++rows_;
    if (gain <= ideal_.back()) return;
    ideal_.back() = gain;
    std::ranges::sort(ideal_, std::greater());
  }

  void finish(uint64_t group, NdcgSums& sums) {
    finish_ties();
    if (all_gain_ == 0) return;
    const auto rows = static_cast<double>(rows_);
    const double weight = weight_ / rows;
    double reached = 0;
    double ideal = 0;
    double by_chance = 0;
    for (size_t rank = 0; rank < NdcgSums::kDepth; ++rank) {
      reached += ranked_[rank] * rank_discount(rank);
      ideal += ideal_[rank] * rank_discount(rank);
      if (rank < rows_) by_chance += all_gain_ / rows * rank_discount(rank);
      sums.by_depth[rank] += weight * reached / ideal;
    }
    ++sums.groups;
    sums.parts.add(group, weight, 1 - reached / ideal);
    sums.weight += weight;
    for (size_t power = 0; power < sums.spread.size(); ++power)
      sums.spread[power] += weight * weight * std::pow(reached / ideal, power);
    sums.by_chance += weight * by_chance / ideal;
    sums.squared_gains += std::pow(weight * (reached - by_chance) / ideal, 2);
  }

 private:
  void finish_ties() {
    for (size_t rank = first_tied_; rank < std::min(rows_, NdcgSums::kDepth); ++rank)
      ranked_[rank] = tied_gain_ / static_cast<double>(rows_ - first_tied_);
    first_tied_ = rows_;
    tied_gain_ = 0;
  }

  size_t rows_ = 0;
  double weight_ = 0;
  double all_gain_ = 0;
  size_t first_tied_ = 0;
  float tied_score_ = 0;
  double tied_gain_ = 0;
  std::array<double, NdcgSums::kDepth> ranked_{};  ///< The gain at each rank.
  std::array<double, NdcgSums::kDepth> ideal_{};
};

}  // namespace

bool NdcgSums::beats_chance() const {
  const double gain = by_depth.back() - by_chance;
  return gain > 2 * std::sqrt(std::max(0.0, squared_gains - gain * gain / static_cast<double>(groups)));
}

void NdcgSums::add_to(Scores& scores) const {
  if (groups == 0) return;
  scores.add("ndcg", mean(), by_chance / weight);
  if (groups > 1) {
    const double squares = std::max(0.0, spread[2] - 2 * mean() * spread[1] + mean() * mean() * spread[0]);
    const double correction = static_cast<double>(groups) / static_cast<double>(groups - 1);
    scores.error_bars["ndcg"] = error_bar(std::sqrt(squares * correction) / weight, groups);
  }
  for (size_t rank = 0; rank < kDepth; ++rank) scores.ndcg_by_depth.emplace_back(rank + 1, by_depth[rank] / weight);
}

std::vector<NdcgSums> RankedGroups::measure(size_t parts) {
  std::vector<NdcgSums> sums(parts);
  std::optional<Row> last;
  GroupTally tally;
  rows_.ascend([&](const Row& row) {
    if (last && (row.group != last->group || row.part != last->part))
      std::exchange(tally, {}).finish(last->group, sums[last->part]);
    tally.add(row);
    last = row;
  });
  if (last) tally.finish(last->group, sums[last->part]);
  return sums;
}

}  // namespace headrace
