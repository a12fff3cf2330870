// Detects identifier columns, such as IDs and row numbers, which only tell rows apart.
#pragma once

#include "prep/summary.h"

namespace headrace {

/// Returns whether nearly every row has a different category or whole number in this column.
[[nodiscard]] bool has_unique_values(const TrainingSummary& summary, size_t column);

/// Returns whether a numeric column is a row number or an ID, and not an amount.
[[nodiscard]] bool is_row_identifier(const Schema& schema, const TrainingSummary& summary, size_t column);

/// Estimates how many distinct rows `columns` could form, if each column varied independently as it does in the sample.
[[nodiscard]] double likely_combinations(const Schema& schema, const TrainingSummary& summary,
                                         std::span<const size_t> columns);

}  // namespace headrace
