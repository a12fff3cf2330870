#pragma once

#include "train/learner.h"

namespace headrace {

/// Gradient-boosted trees, which XGBoost grows.
[[nodiscard]] const Learner& trees_learner();

}  // namespace headrace
