#pragma once

#include "prep/summary.h"

namespace headrace {

/// Whether the column's type and name allow it to say when its rows happened.
[[nodiscard]] bool may_be_event_time(const Column& column);

/// The one among `candidates` that best says when each row happened. Among equals, the first wins.
[[nodiscard]] std::optional<size_t> find_event_time(const Schema& schema, const TrainingSummary& summary,
                                                    std::span<const size_t> candidates);

}  // namespace headrace
