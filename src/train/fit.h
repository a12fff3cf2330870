#pragma once

#include "job/job.h"
#include "train/checkpoint.h"
#include "train/learner_settings.h"

namespace headrace {

struct FitRequest {
  const TrainOptions& options;
  const LearnerSettings& settings;
  const Model* start = nullptr;  ///< The model of --init.
  Path checkpoint;
  uint64_t checkpoint_version = kCheckpointVersion;
};

/// Fills in the parameters and the threshold of a model that has its target and transforms, and what `result` says of
/// learning. Returns the memory that the parameters take.
[[nodiscard]] Reservation fit(Job& job, Dataset& dataset, const FitRequest& request, Model& model, TrainResult& result);

}  // namespace headrace
