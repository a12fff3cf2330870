#include "loss/ranking_loss.h"
#include <numeric>

namespace headrace {
namespace {

/// A pair counts only if one of its rows ranks above this, which keeps the work linear in the length of a list.
constexpr size_t kPairedRanks = 32;
/// The gain of a higher label would swamp all others.
constexpr double kMaxRelevance = 30;

const std::array<float, kMaxListRows>& discounts() {
  static const std::array<float, kMaxListRows> kDiscounts = [] {
    std::array<float, kMaxListRows> values{};
    for (size_t rank = 0; rank < values.size(); ++rank) values[rank] = static_cast<float>(rank_discount(rank));
    return values;
  }();
  return kDiscounts;
}

struct RankedRow {
  float margin;
  uint32_t row;
  float gain;
  float gradient;
  float hessian;
};

double ideal_gain(std::span<const RankedRow> list) {
  std::array<float, kMaxListRows> gains;
  size_t count = 0;
  for (const RankedRow& item : list) {
    if (item.gain > 0) gains[count++] = item.gain;
  }
  std::sort(gains.begin(), gains.begin() + static_cast<ptrdiff_t>(count), std::greater());
  return std::inner_product(gains.data(), gains.data() + count, discounts().data(), 0.0);
}

/// Adds up the derivatives of the pairs in a sorted list, each times `factor`.
void add_pairs(std::span<RankedRow> list, float factor) {
  const std::array<float, kMaxListRows>& discount = discounts();
  for (size_t upper = 0; upper < std::min(list.size(), kPairedRanks); ++upper) {
    RankedRow first = list[upper];
    for (size_t lower = upper + 1; lower < list.size(); ++lower) {
      RankedRow& second = list[lower];
      if (second.gain == first.gain) continue;
      const float swap_cost = factor * (first.gain - second.gain) * (discount[upper] - discount[lower]);
      const float odds = std::exp(second.margin - first.margin);
      const float chance_of_swap = odds / (1 + odds);
      const float push = swap_cost * (swap_cost > 0 ? chance_of_swap : 1 - chance_of_swap);
      const float hessian = std::abs(swap_cost) * chance_of_swap * (1 - chance_of_swap);
      first.gradient -= push;
      second.gradient += push;
      first.hessian += hessian;
      second.hessian += hessian;
    }
    list[upper] = first;
  }
}

double differentiate_list(const Features& rows, float* values, float* hessians) {
  std::array<RankedRow, kMaxListRows> storage;
  const std::span list(storage.data(), rows.rows);
  for (uint32_t r = 0; r < list.size(); ++r) {
    const float gain = rows.labels[r] == 0 ? 0 : static_cast<float>(relevance_gain(rows.labels[r]));
    list[r] = {std::isnan(values[r]) ? 0 : values[r], r, gain, 0, 0};
  }
  const double ideal = ideal_gain(list);
  const double weight = std::accumulate(rows.weights, rows.weights + rows.rows, 0.0) / static_cast<double>(rows.rows);
  double reached = 0;
  if (ideal > 0) {
    std::ranges::sort(list, [](const RankedRow& a, const RankedRow& b) {
      return a.margin != b.margin ? a.margin > b.margin : a.row < b.row;
    });
    add_pairs(list, static_cast<float>(weight / ideal));
    for (size_t rank = 0; rank < list.size(); ++rank) reached += list[rank].gain * discounts()[rank];
  }
  for (const RankedRow& item : list) {
    values[item.row] = item.gradient;
    if (hessians != nullptr) hessians[item.row] = item.hessian;
  }
  // Learners divide by the weight of the rows, so a list counts once for each of its rows.
  return ideal > 0 ? weight * static_cast<double>(rows.rows) * (1 - reached / ideal) : 0;
}

class RankingLoss final : public Loss {
 public:
  [[nodiscard]] std::string name() const override { return "lambdarank"; }
  [[nodiscard]] Task task() const override { return Task::kRanking; }
  [[nodiscard]] LabelRange label_range() const override { return {.min = 0, .max = kMaxRelevance}; }
  void code_labels(const LabelSample& /*labels*/, Target& target) const override {
    target.mean = 0;
    target.scale = 1;
  }
  [[nodiscard]] std::vector<float> starting_margins(const Target& /*target*/) const override { return {0}; }

  double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const override {
    double loss = 0;
    for (size_t first = 0, count = 0; first < rows.rows; first += count) {
      count = rows.run_length(first, 1);
      loss += differentiate_list(rows.slice(first, count), values[0] + first,
                                 hessians != nullptr ? (*hessians)[0] + first : nullptr);
    }
    return loss;
  }

  [[nodiscard]] Kernel gpu_kernel(const GpuLossArguments& /*arguments*/) const override {
    throw std::logic_error("rankings are learned on the CPU");
  }
  [[nodiscard]] bool has_surrogate_hessians() const override { return true; }
  [[nodiscard]] double max_step() const override { return 2; }
  [[nodiscard]] MetricName metric() const override { return {"ndcg", "1 − NDCG of whole lists"}; }
};

}  // namespace

LossHandle ranking_loss() { return std::make_shared<RankingLoss>(); }

}  // namespace headrace
