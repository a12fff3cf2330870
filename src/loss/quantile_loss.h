#pragma once

#include "loss/loss.h"

namespace headrace {

/// The absolute error, which predicts the median.
[[nodiscard]] LossHandle absolute_loss();
/// The pinball loss, with an output for each of `levels`, as in "0.1,0.5,0.9". Throws a usage Error for bad levels.
[[nodiscard]] LossHandle quantile_loss(const std::string& levels);

}  // namespace headrace
