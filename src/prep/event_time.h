#pragma once

#include "prep/summary.h"

namespace headrace {

/// Whether the column's type and name allow it to say when its rows happened.
[[nodiscard]] bool may_be_event_time(const Column& column);

/// The time from which on a column's times are stand-ins such as 9999-12-31. Infinite if it has none.
[[nodiscard]] double first_late_stand_in(const TrainingSummary& summary, size_t column);

/// The one among `candidates` that best says when each row happened. Among equals, the first wins.
[[nodiscard]] std::optional<size_t> find_event_time(const Schema& schema, const TrainingSummary& summary,
                                                    std::span<const size_t> candidates);

}  // namespace headrace
