#pragma once

#include "train/learner.h"

namespace headrace {

/// With --epochs, or for a large model, it is AdaGrad alone. Otherwise one pass of AdaGrad starts L-BFGS off.
[[nodiscard]] const Learner& linear_learner();

}  // namespace headrace
