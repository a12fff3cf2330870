// Robust statistics: medians, deviations and trends that a few outliers do not move.
#pragma once

#include <span>
#include <vector>

namespace headrace {

// These factors turn a median or mean absolute deviation into the standard deviation of a normal distribution.
inline constexpr double kDeviationsPerMedianDistance = 1.482602218505602;
inline constexpr double kDeviationsPerMeanDistance = 1.2533141373155;

/// `values` must not be empty.
[[nodiscard]] double median_of(std::vector<double> values);
/// Estimates the standard deviation of residuals that are centred on zero. Those within `negligible` count as zero.
[[nodiscard]] double robust_deviation(std::span<const double> residuals, double negligible = 0);
/// Returns the median of each window of `width` consecutive values. There must be at least `width` values.
[[nodiscard]] std::vector<double> running_medians(std::span<const double> values, size_t width);
/// Returns the mean of each value and the `reach` values on either side. Near the ends, the window shrinks evenly.
[[nodiscard]] std::vector<double> running_means(std::span<const double> values, size_t reach);
/// Returns a smooth trend that ignores any excursion shorter than half of `width` values.
[[nodiscard]] std::vector<double> robust_trend(std::span<const double> values, size_t width);

}  // namespace headrace
