// Finds a column's time zone, from a stored name or from the UTC offsets in its text.
#pragma once

#include <set>

#include "io/layout.h"

namespace headrace {

/// Pairs of an instant and the UTC offset, in seconds, that its text had.
using SeenOffsets = std::set<std::pair<double, int32_t>>;

[[nodiscard]] ZoneEvidence evidence_of(const SeenOffsets& offsets);

/// Returns the one zone that fits the evidence of all `files`. The zone has no name if they show none, or disagree. A
/// file in UTC agrees with any zone.
[[nodiscard]] TimeZone shared_zone(const std::vector<ZoneEvidence>& files);

}  // namespace headrace
