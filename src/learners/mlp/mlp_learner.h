#pragma once

#include "train/learner.h"

namespace headrace {

/// A feed-forward network over the numbers and an embedding of each category.
[[nodiscard]] const Learner& mlp_learner();

}  // namespace headrace
