#pragma once

#include "train/learner.h"

namespace headrace {

/// Returns the learner of linear models. With --epochs, or for a large model, it uses only AdaGrad. Otherwise it makes
/// one pass of AdaGrad and then runs L-BFGS.
[[nodiscard]] const Learner& linear_learner();

}  // namespace headrace
