#pragma once

#include "train/executor.h"

namespace headrace {

/// Gives a newly fitted regression its prediction intervals, and corrects its quantiles. `measured` comes from its
/// trainer. If that is empty, the errors are measured in another way, and the quantiles stay as they are.
void calibrate(Executor& executor, const TrainSpec& spec, MeasuredRows measured, Model& model);

}  // namespace headrace
