#pragma once

#include "analyze/anomalies/score_sheet.h"

namespace headrace {

struct SeriesFit {
  std::vector<Verdict> verdicts;  ///< Without their column.
  std::vector<double> periods;
  bool lacks_period = false;  ///< A given one was too short or too long for the series.
};

/// Takes a trend and seasons out of a series, and scores what is left in robust standard deviations. The first point
/// of a new level scores by the size of the shift instead. Times are in rising order. Without `periods`, it finds them.
[[nodiscard]] SeriesFit fit_series(std::span<const double> times, std::span<const double> values, bool has_dates,
                                   std::span<const double> periods);

}  // namespace headrace
