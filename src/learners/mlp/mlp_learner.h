#pragma once

#include "train/learner.h"

namespace headrace {

/// Returns the learner of feed-forward networks, whose inputs are the numbers and an embedding of each category.
[[nodiscard]] const Learner& mlp_learner();

}  // namespace headrace
