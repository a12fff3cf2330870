// The losses of a regression that have one output, and no kink.
#pragma once

#include "loss/loss.h"

namespace headrace {

[[nodiscard]] LossHandle squared_loss();
/// It is squared for errors of up to a quarter of the labels' `robust_spread`, and linear beyond.
[[nodiscard]] LossHandle huber_loss();
[[nodiscard]] LossHandle poisson_loss();
[[nodiscard]] LossHandle gamma_loss();
/// Its power is 1.5.
[[nodiscard]] LossHandle usual_tweedie_loss();
/// Throws a usage Error unless `power` is a number between 1 and 2.
[[nodiscard]] LossHandle tweedie_loss(const std::string& power);

}  // namespace headrace
