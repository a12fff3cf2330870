#include "prep/number_scale.h"

#include <algorithm>
#include <numeric>

#include "prep/sample_values.h"
#include "prep/sketches.h"

namespace headrace {
namespace {

/// Values are clipped at this many times the reach, which is the 99th percentile of the distance from the median. For a
/// normal distribution, that is about 25 standard deviations.
constexpr double kClipReaches = 10;
constexpr double kHeavyKurtosis = 10;
/// Further out than this many times the usual clip, a value is taken for a mistake even in a heavy tail.
constexpr double kExtremeClips = 300;

/// `sorted` must not be empty. The index is rounded down, so the largest of several values is never a quantile.
double quantile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<size_t>(share * static_cast<double>(sorted.size() - 1))];
}

/// Returns the distances from `centre` of the values on one side of it, in ascending order. `direction` is 1 or -1.
std::vector<double> distances(const std::vector<double>& sorted, double centre, double direction) {
  std::vector<double> result;
  for (const double x : sorted) {
    if ((x - centre) * direction > 0) result.push_back((x - centre) * direction);
  }
  if (direction < 0) std::ranges::reverse(result);
  return result;
}

double kurtosis(const std::vector<double>& standardised, double mean) {
  double sum = 0;
  for (const double v : standardised) sum += (v - mean) * (v - mean) * (v - mean) * (v - mean);
  return sum / static_cast<double>(standardised.size());
}

/// Fits the logarithmic feature of `scale`. `values` must be sorted, and already shifted, scaled and clipped.
void add_log_scaled_term(std::vector<double> values, NumberScale& scale) {
  const bool one_sided = values.front() >= 0;
  const std::vector<double> above = distances(values, 0, 1);
  const std::vector<double> below = distances(values, 0, -1);
  const double knee = quantile(above.size() >= below.size() ? above : below, one_sided ? 0.002 : 0.5);
  scale.knee = static_cast<float>(std::min(1 / knee, 1e6));
  for (double& v : values) v = std::copysign(std::log1p(std::abs(v) * scale.knee), v);
  const Moments moments = Moments::of(values);
  scale.log_scaled_unit = static_cast<float>(1 / moments.deviation());
  scale.log_scaled_shift = static_cast<float>(moments.mean / moments.deviation());
}

}  // namespace

NumberScale plain_scale(double min, double max) {
  const bool is_far = std::min(std::abs(min), std::abs(max)) > std::max(kFloatPrecisionLimit, 1000 * (max - min));
  return {.origin = is_far ? min : 0, .low = -1e29F, .high = 1e29F};
}

NumberScale rough_scale(std::vector<double> sample, double min, double max) {
  sample = sorted_numbers(sample);
  return {
      .origin = sample.empty() ? min : quantile(sample, 0.5), .unit = 1 / (max - min), .low = -1e15F, .high = 1e15F};
}

NumberScale fit_number_scale(std::vector<double> sample, double min, double max, ScaleOptions options) {
  sample = sorted_numbers(sample);
  if (sample.empty() || sample.front() == sample.back()) {  // The column varies too rarely for the sample to show it.
    const double origin = sample.empty() ? min : sample.front();
    return {.origin = origin, .unit = 1 / (max - min), .low = -kClipReaches, .high = kClipReaches};
  }
  const double median = quantile(sample, 0.5);
  const auto reach = [&](double direction) {
    const std::vector<double> side = distances(sample, median, direction);
    return side.empty() ? 0 : quantile(side, 0.99);
  };
  const double clip = kClipReaches * std::max(reach(1), reach(-1));
  const double low = options.extrapolate ? median - clip : std::max(median - clip, min);
  const double high = options.extrapolate ? median + clip : std::min(median + clip, max);
  for (double& x : sample) x = std::clamp(x, low, high);

  NumberScale scale;
  // Counts and amounts spread upwards from a floor, and their logarithm is taken from there.
  const bool rises_from_floor = sample.front() >= 0 && reach(1) > 3 * reach(-1);
  scale.origin = rises_from_floor ? sample.front() : median;
  scale.unit = 1 / Moments::of(sample).deviation();
  scale.low = static_cast<float>((low - scale.origin) * scale.unit);
  scale.high = static_cast<float>((high - scale.origin) * scale.unit);
  for (double& x : sample) x = (x - scale.origin) * scale.unit;
  const double mean = Moments::of(sample).mean;
  scale.shift = static_cast<float>(mean);

  const size_t changes =
      std::inner_product(sample.begin() + 1, sample.end(), sample.begin(), size_t{0}, std::plus(), std::not_equal_to());
  if (!options.log_scale_tails || kurtosis(sample, mean) <= kHeavyKurtosis) return scale;
  if (changes >= 8) add_log_scaled_term(sample, scale);
  const bool are_extremes_plausible = max - median < kExtremeClips * clip && median - min < kExtremeClips * clip;
  if (options.keep_extremes && are_extremes_plausible) {
    scale.low = std::min(scale.low, static_cast<float>(kClipReaches * (min - scale.origin) * scale.unit));
    scale.high = std::max(scale.high, static_cast<float>(kClipReaches * (max - scale.origin) * scale.unit));
  }
  return scale;
}

}  // namespace headrace
