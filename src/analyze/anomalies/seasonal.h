// Finds anomalies in time series, after removing their trends and seasons.
#pragma once

#include "analyze/anomalies/outliers.h"
#include "analyze/id_columns.h"

namespace headrace {

struct SeasonalRequest {
  std::vector<size_t> columns;
  std::optional<size_t> time;  ///< Without a time column, a series' rows are evenly spaced.
  std::vector<IdColumns> by;
  std::vector<double> periods;
};

/// Sorts the rows into one series for each column and each value of `by`, fits them, and fills `sheet` with the scores.
/// Adds the number of series, their periods and their plots to `result`.
[[nodiscard]] RowStarts score_seasonal(BlockSource& source, const SeasonalRequest& request, AnomalyScores& sheet,
                                       AnomalyResult& result);

}  // namespace headrace
