#pragma once

#include "train/learner.h"

namespace headrace {

/// Returns the learner that clusters the rows by their standardised numbers.
[[nodiscard]] const Learner& kmeans_learner();

}  // namespace headrace
