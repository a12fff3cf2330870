#include "analyze/anomalies/robust.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace headrace {
namespace {

/// A set of ranks that can find its k-th smallest member, as a Fenwick tree (Fenwick, 1994).
class RankSet {
 public:
  explicit RankSet(size_t size) : counts_(std::bit_ceil(size + 1)) {}

  void change(size_t rank, int32_t by) {
    for (size_t i = rank + 1; i < counts_.size(); i += i & (~i + 1)) counts_[i] += by;
  }
  [[nodiscard]] size_t member(size_t k) const {
    size_t rank = 0;
    for (size_t step = counts_.size() / 2; step > 0; step /= 2) {
      const auto count = static_cast<size_t>(counts_[rank + step]);
      const bool is_before = count <= k;
      k -= is_before ? count : 0;
      rank += is_before ? step : 0;
    }
    return rank;
  }

 private:
  std::vector<int32_t> counts_;
};

/// Returns running medians at the centres of their windows, extrapolated linearly to both ends.
std::vector<double> centred_medians(std::span<const double> values, size_t width) {
  const std::vector<double> medians = running_medians(values, width);
  const size_t span = std::min(width, medians.size() - 1);
  const auto slope = [&](size_t from) {
    return span > width / 2 ? (medians[from + span] - medians[from]) / static_cast<double>(span) : 0;
  };
  std::vector<double> curve;
  for (size_t left = width / 2; left > 0; --left)
    curve.push_back(medians.front() - slope(0) * static_cast<double>(left));
  curve.insert(curve.end(), medians.begin(), medians.end());
  for (size_t right = 1; curve.size() < values.size(); ++right)
    curve.push_back(medians.back() + slope(medians.size() - 1 - span) * static_cast<double>(right));
  return curve;
}

}  // namespace

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1 ? *middle : std::midpoint(*middle, *std::max_element(values.begin(), middle));
}

double robust_deviation(std::span<const double> residuals, double negligible) {
  std::vector<double> sizes;
  for (const double residual : residuals) {
    if (std::abs(residual) > negligible) sizes.push_back(std::abs(residual));
  }
  if (2 * sizes.size() > residuals.size()) return kDeviationsPerMedianDistance * median_of(std::move(sizes));
  return kDeviationsPerMeanDistance * std::accumulate(sizes.begin(), sizes.end(), 0.0) /
         static_cast<double>(residuals.size());
}

std::vector<double> running_medians(std::span<const double> values, size_t width) {
  std::vector<double> medians;
  // Working on one stretch at a time keeps the ranks in the CPU's cache.
  const size_t stretch = std::max<size_t>(4 * width, 256);
  for (size_t first = 0; first + width <= values.size(); first += stretch) {
    const size_t count = std::min(stretch + width - 1, values.size() - first);
    std::vector<std::pair<double, uint32_t>> sorted;
    for (uint32_t i = 0; i < count; ++i) sorted.emplace_back(values[first + i], i);
    std::ranges::sort(sorted, {}, &std::pair<double, uint32_t>::first);
    std::vector<uint32_t> ranks(count);
    for (uint32_t rank = 0; rank < count; ++rank) ranks[sorted[rank].second] = rank;
    RankSet window(count);
    for (size_t i = 0; i < count; ++i) {
      window.change(ranks[i], 1);
      if (i >= width) window.change(ranks[i - width], -1);
      if (i + 1 < width) continue;
      const double upper = sorted[window.member(width / 2)].first;
      medians.push_back(width % 2 == 1 ? upper : std::midpoint(upper, sorted[window.member(width / 2 - 1)].first));
    }
  }
  return medians;
}

std::vector<double> running_means(std::span<const double> values, size_t reach) {
  std::vector<long double> sums{0};
  for (const double value : values) sums.push_back(sums.back() + (value - values[0]));
  std::vector<double> means;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t side = std::min({reach, i, values.size() - 1 - i});
    means.push_back(values[0] + static_cast<double>((sums[i + side + 1] - sums[i - side]) /
                                                    static_cast<long double>(2 * side + 1)));
  }
  return means;
}

// On a slope, a running median just follows the noisy values, so it is smoothed by a running mean. The same is then
// done to the residuals, which Tukey calls twicing.
std::vector<double> robust_trend(std::span<const double> values, size_t width) {
  width = values.size() < 10 ? values.size() : std::min(width, values.size() / 2) | 1U;
  std::vector<double> trend = running_means(centred_medians(values, width), width / 4);
  std::vector<double> rest(values.size());
  std::ranges::transform(values, trend, rest.begin(), std::minus());
  std::ranges::transform(trend, running_means(centred_medians(rest, width), width / 4), trend.begin(), std::plus());
  return trend;
}

}  // namespace headrace
