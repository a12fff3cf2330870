#pragma once

#include "analyze/anomalies/outliers.h"
#include "analyze/id_columns.h"

namespace headrace {

struct SeasonalRequest {
  std::vector<size_t> columns;
  std::optional<size_t> time;  ///< Without one, each series' rows are a step apart.
  std::vector<IdColumns> by;
  std::vector<double> periods;
};

/// Sorts the rows into series, one for each column and each value of `by`, and fills `sheet` from their fits. It adds
/// the series and their periods to `result`.
[[nodiscard]] RowStarts score_seasonal(BlockSource& source, const SeasonalRequest& request, ScoreSheet& sheet,
                                       AnomalyResult& result);

}  // namespace headrace
