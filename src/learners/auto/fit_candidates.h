#pragma once

#include "train/ensemble.h"

namespace headrace {

/// Fits the plan's members one after another, so that the budget need hold only one trainer, and blends their models.
[[nodiscard]] FittedModel fit_candidates(Executor& executor, const EnsemblePlan& plan, const TrainSpec& spec,
                                         const ModelSpec& model_spec, const CheckpointPlan& checkpoints);

}  // namespace headrace
