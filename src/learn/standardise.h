#pragma once

#include "exec/dataset.h"
#include "prep/transforms.h"

namespace headrace {

/// Gives each number just the mean 0 and the variance 1 over the training rows that have it, in one pass. `transforms`
/// has only numbers, each on some rough scale that does not clip.
void standardise_exactly(Context& context, Dataset& dataset, Transforms& transforms);

}  // namespace headrace
