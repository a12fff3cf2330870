// Columns that only tell rows apart.
#pragma once

#include "prep/summary.h"

namespace headrace {

/// Whether nearly every row has a category or a whole number of its own.
[[nodiscard]] bool has_own_values(const TrainingSummary& summary, size_t column);

/// Whether a column of numbers is a row number or an ID, and no amount.
[[nodiscard]] bool numbers_the_rows(const Schema& schema, const TrainingSummary& summary, size_t column);

/// About how many different rows some columns would give, if each varied by itself as it does in the sample.
[[nodiscard]] double likely_combinations(const Schema& schema, const TrainingSummary& summary,
                                         std::span<const size_t> columns);

}  // namespace headrace
