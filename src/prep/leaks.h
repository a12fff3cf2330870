// Detects data leakage: an input column that gives away the target by itself.
#pragma once

#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// Returns whether a column's `values` alone predict the `labels` of the same rows almost perfectly. A missing value is
/// NaN. `classes` is 0 for a regression.
[[nodiscard]] bool gives_away(std::span<const double> values, bool are_numbers, const std::vector<double>& labels,
                              size_t classes);

/// Throws if an input only restates the target, unless `is_allowed` is set. Warns of each other input that gives the
/// target away by itself. It looks only at the summary of the training rows.
void check_for_leaks(Context& context, const Schema& schema, const TrainingSummary& summary, const Target& target,
                     const Transforms& transforms, bool is_allowed);

}  // namespace headrace
