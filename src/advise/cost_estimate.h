#pragma once

#include "job/job.h"
#include "train/learner_settings.h"
#include "train/self_driven.h"

namespace headrace {

/// Estimates the time and memory of training by learning briefly from `sample`, with the model that the whole table
/// would get. The whole table has `scale` times the rows of `sample`.
[[nodiscard]] CostEstimate estimate_cost(Job& job, Dataset& sample, const ModelSpec& model, const TrainOptions& options,
                                         const LearnerSettings& settings, double scale);

}  // namespace headrace
