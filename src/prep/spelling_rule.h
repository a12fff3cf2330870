#pragma once

#include "prep/sample_values.h"
#include "prep/summary.h"
#include "prep/transforms.h"

namespace headrace {

/// How a column of `spelled_hash`es is compared: all spellings of a value are one, except where the training rows hold
/// several as common values. `counts` are those of its sample.
[[nodiscard]] InputRule spelling_rule(const DistinctSketch& distinct, std::span<const ValueCount> counts);

}  // namespace headrace
