#pragma once

#include "train/learner.h"

namespace headrace {

/// Clusters the rows by their standardised numbers.
[[nodiscard]] const Learner& kmeans_learner();

}  // namespace headrace
