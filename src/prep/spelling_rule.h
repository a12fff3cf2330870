// Decides whether the spellings of a category, such as Basic and BASIC, count as one value.
#pragma once

#include "prep/sample_values.h"
#include "prep/summary.h"
#include "prep/transforms.h"

namespace headrace {

/// Returns the rule for a column of `spelled_hash` values. All spellings of a value are merged, except those that are
/// common in the training rows. `counts` are the value counts of the column's sample.
[[nodiscard]] InputRule spelling_rule(const DistinctSketch& distinct, std::span<const ValueCount> counts);

}  // namespace headrace
