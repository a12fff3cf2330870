// Notes where a run of training came from.
#pragma once

#include "job/training/training_data.h"

namespace headrace {

[[nodiscard]] TrainingOrigin origin_of(const TrainOptions& options, TrainingData& data, const ModelSpec& model);

}  // namespace headrace
