#pragma once

#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// Whether a column's values in some rows, with NaN for a gap, tell their labels. `classes` is 0 for a regression.
[[nodiscard]] bool gives_away(std::span<const double> values, bool are_numbers, const std::vector<double>& labels,
                              size_t classes);

/// Throws if an input only restates the target, unless that `is_allowed`. Warns of each other input that gives the
/// target away by itself. It judges by the summary of the training rows.
void check_for_leaks(Context& context, const Schema& schema, const TrainingSummary& summary, const Target& target,
                     const Transforms& transforms, bool is_allowed);

}  // namespace headrace
