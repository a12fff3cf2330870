// Finds the event time: the column that says when each row happened, by which a table can be split in time.
#pragma once

#include "prep/summary.h"

namespace headrace {

/// Returns whether the column's type and name allow it to be the event time.
[[nodiscard]] bool may_be_event_time(const Column& column);

/// Returns the time from which a column's values are stand-ins such as 9999-12-31, or infinity if it has none.
[[nodiscard]] double first_late_stand_in(const TrainingSummary& summary, size_t column);

/// Returns the candidate column that best says when each row happened, if any does. The first wins a tie.
[[nodiscard]] std::optional<size_t> find_event_time(const Schema& schema, const TrainingSummary& summary,
                                                    std::span<const size_t> candidates);

}  // namespace headrace
