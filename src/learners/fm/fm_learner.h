#pragma once

#include "train/learner.h"

namespace headrace {

/// A second-order factorisation machine (Rendle, 2010): a weight for each feature, and for each pair of features the
/// dot product of their factors. It learns interactions between categories that rarely meet.
[[nodiscard]] const Learner& fm_learner();

}  // namespace headrace
