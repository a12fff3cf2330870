#pragma once

#include "train/learner.h"

namespace headrace {

[[nodiscard]] const Learner& auto_learner();

}  // namespace headrace
