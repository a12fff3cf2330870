// The cycles of a series. Its times are in rising order, and may repeat or have gaps.
#pragma once

#include <span>
#include <vector>

namespace headrace {

struct Series {
  std::span<const double> times;
  std::span<const double> values;
  double step = 1;  ///< The usual time from one point to the next.
};

/// Up to a few lengths, in the times' unit and in rising order, of which the series has at least three cycles each.
/// With `has_dates`, the times are seconds, and the calendar's periods are preferred.
[[nodiscard]] std::vector<double> find_periods(const Series& series, bool has_dates);

/// For each point, the median of the others at the same phase of the period.
[[nodiscard]] std::vector<double> season_of(const Series& series, double period);

}  // namespace headrace
