#pragma once

#include "job/job.h"
#include "train/learner_settings.h"
#include "train/self_driven.h"

namespace headrace {

/// Learns from a sample for a moment, with the model that the whole table would get. The whole table has `scale` times
/// the rows of `sample`.
[[nodiscard]] CostEstimate estimate_cost(Job& job, Dataset& sample, const ModelSpec& model, const TrainOptions& options,
                                         const LearnerSettings& settings, double scale);

}  // namespace headrace
