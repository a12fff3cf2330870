#pragma once

#include "train/learner.h"

namespace headrace {

/// Returns the learner of gradient-boosted trees, which XGBoost grows.
[[nodiscard]] const Learner& trees_learner();

}  // namespace headrace
