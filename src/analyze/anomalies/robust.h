// Centres, spreads and trends that a few wild values do not move.
#pragma once

#include <span>
#include <vector>

namespace headrace {

// For a normal distribution.
inline constexpr double kDeviationsPerMedianDistance = 1.482602218505602;
inline constexpr double kDeviationsPerMeanDistance = 1.2533141373155;

/// There is at least one value.
[[nodiscard]] double median_of(std::vector<double> values);
/// Their standard deviation around zero, were they normal. Any within `negligible` count as zero.
[[nodiscard]] double robust_deviation(std::span<const double> residuals, double negligible = 0);
/// Of each run of `width` values, of which there is at least one.
[[nodiscard]] std::vector<double> running_medians(std::span<const double> values, size_t width);
/// Over `reach` values on each side, or as many as there are on both.
[[nodiscard]] std::vector<double> running_means(std::span<const double> values, size_t reach);
/// A smooth curve that passes by whatever lasts for less than half of `width` values.
[[nodiscard]] std::vector<double> robust_trend(std::span<const double> values, size_t width);

}  // namespace headrace
