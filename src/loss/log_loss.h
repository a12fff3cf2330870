#pragma once

#include "loss/loss.h"

namespace headrace {

/// The log loss of two classes. The margin is the log odds of the positive class.
[[nodiscard]] LossHandle logistic_loss();
/// The log loss of any number of classes, with a margin for each.
[[nodiscard]] LossHandle softmax_loss();

}  // namespace headrace
