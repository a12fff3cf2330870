// Zones by their names, or by the offsets that a column's text shows.
#pragma once

#include <set>

#include "values/layout.h"

namespace headrace {

/// Each is an instant, and the seconds by which the clock was then ahead of UTC.
using SeenOffsets = std::set<std::pair<double, int32_t>>;

[[nodiscard]] ZoneEvidence evidence_of(const SeenOffsets& offsets);

/// The one zone that some files' evidence fits. It has no name if they have none, or several. A file in UTC goes along
/// with any other.
[[nodiscard]] TimeZone shared_zone(const std::vector<ZoneEvidence>& files);

}  // namespace headrace
