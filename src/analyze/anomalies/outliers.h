// Scores each row against the whole table.
#pragma once

#include "analyze/anomalies/score_sheet.h"
#include "headrace/analysis.h"
#include "scan/block_source.h"

namespace headrace {

/// By file and partition: how many rows come before it.
using RowStarts = std::map<std::pair<size_t, size_t>, uint64_t>;

/// For every method but kSeasonal. It fills `sheet` from the `columns` of the source, which hold numbers.
[[nodiscard]] RowStarts score_outliers(BlockSource& source, std::span<const size_t> columns,
                                       const AnomalyOptions& options, ScoreSheet& sheet);

}  // namespace headrace
