#include "learners/trees/split_search.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace headrace::trees {
namespace {

/// A smaller gain, or a smaller share of the node's own score, may be an error of rounding.
constexpr double kMinSplitGain = 1e-6;
/// Values are sorted by means that shrink as if each had this much more Hessian.
constexpr double kCategoryPrior = 10;

/// Returns the largest factor under which the rounded values still add up to an int32.
float scale_for(double sum_of_sizes, uint64_t rows) {
  constexpr double kRoom = 0.99 * INT32_MAX;
  return static_cast<float>((kRoom - static_cast<double>(rows)) / std::max(sum_of_sizes, 1e-20));
}

}  // namespace

SplitSearch::SplitSearch(const TreeOptions& options, const DerivativeSums& sums, uint64_t rows)
    : options_(options),
      gradient_scale_(scale_for(sums.gradient_sizes, rows)),
      hessian_scale_(scale_for(sums.hessians, rows)),
      noise_gain_(sums.noise_gain()) {
  const auto scaled = [](double value, float scale) { return std::min(value * scale, 1e30); };
  category_prior_ = static_cast<float>(std::max(
      1.0, scaled(options.guards_against_noise ? kCategoryPrior * options.hessian_unit : options.l2, hessian_scale_)));
  // Rounding must not rule out a side that has just enough weight.
  const double min_hessian = scaled(options.min_child_weight * (1 - 1e-4), hessian_scale_);
  rules_ = {static_cast<float>(scaled(options.l1, gradient_scale_)),
            static_cast<float>(scaled(options.l2, hessian_scale_)),
            static_cast<int32_t>(std::clamp<double>(min_hessian, 1, INT32_MAX))};
}

double SplitSearch::gain_of(const Cut& cut, PackedSums total) const {
  const double size = std::max(std::abs(static_cast<double>(gradient_of(total))) - rules_.l1, 0.0);
  const double own_score = size * size / (static_cast<double>(hessian_of(total)) + rules_.l2);
  const double gain = (cut.score - own_score) * hessian_scale_ / gradient_scale_ / gradient_scale_;
  return cut.score > own_score * (1 + kMinSplitGain) && gain > std::max(kMinSplitGain, options_.min_gain * noise_gain_)
             ? gain
             : 0;
}

SplitSearch::BinOrder SplitSearch::order_of(std::span<const PackedSums> bins, PackedSums total) const {
  const float mean = static_cast<float>(gradient_of(total)) / static_cast<float>(std::max(hessian_of(total), 1));
  std::array<uint64_t, kByteValues> keys;  // Each has a mean, in bits that sort as it does, above the bin's number.
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    const auto hessian = static_cast<float>(hessian_of(bins[bin]));
    const float excess = (static_cast<float>(gradient_of(bins[bin])) - mean * hessian) / (hessian + category_prior_);
    const auto bits = std::bit_cast<uint32_t>(excess + 0.0F);
    keys[bin] = uint64_t{bits >> 31 != 0 ? ~bits : bits | 1U << 31} << 8 | bin;
  }
  std::ranges::sort(std::span(keys).first(bins.size()));
  BinOrder order;
  std::ranges::transform(std::span(keys).first(bins.size()), order.begin(),
                         [](uint64_t key) { return static_cast<uint8_t>(key); });
  return order;
}

Split SplitSearch::best_split(const BinColumn& column, const PackedSums* histogram, PackedSums total) const {
  const auto best_cut = vector_kernels().tree.best_cut;
  const std::span bins(histogram, column.bins);
  if (!column.is_category()) {
    CutRules rules = rules_;
    rules.direction = column.direction;
    Cut cut = best_cut(bins, total, rules);
    if (column.direction != 0) {  // Missing values have no place in the order.
      const Cut after_missing = best_cut(bins.first(1), total, rules_);
      if (after_missing.score > cut.score) cut = after_missing;
    }
    // The last cut would only mirror the one after the missing values.
    const Cut other = bins[0] != 0 ? best_cut(bins.subspan(1, bins.size() - 2), total, rules) : Cut();
    if (other.score > cut.score)
      return {.gain = gain_of(other, total), .last_left = other.last_left + 1, .missing_goes_right = true};
    return {.gain = gain_of(cut, total), .last_left = cut.last_left};
  }
  const BinOrder order = order_of(bins, total);
  std::array<PackedSums, kByteValues> sorted;
  for (size_t i = 0; i < bins.size(); ++i) sorted[i] = bins[order[i]];
  const Cut cut = best_cut(std::span(sorted).first(bins.size()), total, rules_);
  double gain = gain_of(cut, total);
  if (options_.guards_against_noise) {
    // Sorting values by their noise, and cutting in the middle, gains 2 / pi of that noise.
    const auto values = std::ranges::count_if(bins, [](PackedSums sums) { return sums != 0; });

    gain -= 2 * std::numbers::inv_pi * noise_gain_ * static_cast<double>(std::max<ptrdiff_t>(values - 2, 0));
  }
  return {.gain = std::max(gain, 0.0), .last_left = cut.last_left};
}

PackedSums SplitSearch::apply(const Split& split, const BinColumn& column, const PackedSums* histogram,
                              PackedSums total, Node& node, Forest& forest) const {
  node.input = column.input;
  node.gain = static_cast<float>(split.gain);
  if (!column.is_category()) {
    node.value = column.edges[split.last_left];
    node.missing_goes_right =
        histogram[0] != 0 ? split.missing_goes_right : split.last_left > 0 && column.usual_value >= node.value;
    return std::accumulate(histogram + (split.missing_goes_right ? 1 : 0), histogram + split.last_left + 1,
                           PackedSums{0});
  }
  node.value = 0;
  const BinOrder order = order_of({histogram, column.bins}, total);
  std::array<bool, kByteValues> goes_right{};
  PackedSums left = total;
  for (const uint8_t bin : std::span(order).first(column.bins).subspan(split.last_left + 1)) {
    goes_right[bin] = true;
    left -= histogram[bin];
  }
  // A value that no row has, such as a new one, goes the way of most rows.
  const bool most_go_right = hessian_of(left) < hessian_of(total - left);
  node.categories = forest.add_set(
      column.bins, [&](uint32_t slot) { return histogram[slot] == 0 ? most_go_right : goes_right[slot]; });
  return left;
}

bool SplitSearch::is_noise(PackedSums total) const {
  const double gradient = gradient_of(total) / double{gradient_scale_};
  return gradient * gradient < options_.min_gain * noise_gain_ * hessian_of(total) / hessian_scale_;
}

Node SplitSearch::leaf(PackedSums total) const {
  const double gradient = gradient_of(total) / double{gradient_scale_};
  const double hessian = hessian_of(total) / double{hessian_scale_};
  const double value = hessian_of(total) >= rules_.min_hessian ? options_.leaf_value(gradient, hessian) : 0;
  return {.value = static_cast<float>(value), .cover = static_cast<float>(hessian)};
}

}  // namespace headrace::trees
