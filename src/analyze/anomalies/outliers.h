// Scores each row against the whole table.
#pragma once

#include "analyze/anomalies/anomaly_scores.h"
#include "headrace/analysis.h"
#include "scan/block_source.h"

namespace headrace {

/// Maps a file and a partition to the number of rows that come before that partition.
using RowStarts = std::map<std::pair<size_t, size_t>, uint64_t>;

/// Fills `sheet` with a score for each row, from the numeric `columns`. Handles every method except kSeasonal.
[[nodiscard]] RowStarts score_outliers(BlockSource& source, std::span<const size_t> columns,
                                       const AnomalyOptions& options, AnomalyScores& sheet);

}  // namespace headrace
