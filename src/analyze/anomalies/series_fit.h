// Decomposes one time series, and scores each of its points.
#pragma once

#include "analyze/anomalies/anomaly_scores.h"

namespace headrace {

struct SeriesFit {
  std::vector<AnomalyScore> verdicts;  ///< One for each point. The caller fills in their `column`.
  std::vector<double> periods;
  bool lacks_period = false;  ///< Whether a given period was too short or too long for the series.
};

/// Removes the trend and seasons from a series, and scores the residuals in robust standard deviations. The first point
/// after a level shift may instead score by the size of the shift. `times` must ascend. If `periods` is empty, the
/// periods are detected.
[[nodiscard]] SeriesFit fit_series(std::span<const double> times, std::span<const double> values, bool has_dates,
                                   std::span<const double> periods);

}  // namespace headrace
