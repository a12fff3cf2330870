#pragma once

#include "scan/dataset.h"
#include "train/learner.h"

namespace headrace {

/// Returns whether the columns' effects clearly add up, instead of multiplying, as the parts of a total do. It fits
/// `judge` to the summary's sample of the training rows, for each of two ensembles' specs, and compares their errors on
/// held-out rows.
[[nodiscard]] bool effects_add_up(Context& context, const Dataset& dataset, const Learner& judge,
                                  const ModelSpec& plain, const ModelSpec& with_log_link);

}  // namespace headrace
