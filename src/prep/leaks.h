#pragma once

#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// Whether a column's values in some rows, with NaN for a gap, tell their labels. `classes` is 0 for a regression.
[[nodiscard]] bool gives_away(std::span<const double> values, bool are_numbers, const std::vector<double>& labels,
                              size_t classes);

/// Warns of each input that gives the target away by itself, judging by the summary of the training rows.
void warn_of_leaks(Context& context, const Schema& schema, const TrainingSummary& summary, const Target& target,
                   const Transforms& transforms);

}  // namespace headrace
