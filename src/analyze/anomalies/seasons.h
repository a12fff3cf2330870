// Finds the periods and seasonal patterns of a time series, whose times ascend but may repeat or have gaps.
#pragma once

#include <span>
#include <vector>

namespace headrace {

struct Series {
  std::span<const double> times;
  std::span<const double> values;
  double step = 1;  ///< The usual time from one point to the next.
};

/// Returns a few periods in ascending order, in the unit of the times. The series has at least three cycles of each.
/// If `has_dates` is set, the times are seconds, and calendar periods such as a day or a week are preferred.
[[nodiscard]] std::vector<double> find_periods(const Series& series, bool has_dates);

/// Returns, for each point, the median of the other points at the same phase of the period.
[[nodiscard]] std::vector<double> season_of(const Series& series, double period);

}  // namespace headrace
