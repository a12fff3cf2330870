#pragma once

#include "train/learner.h"

namespace headrace {

/// Returns the learner that projects the standardised numbers onto their principal components.
[[nodiscard]] const Learner& pca_learner();

}  // namespace headrace
