// Learns from a sample for a moment, with the model that the whole table would get.
#pragma once

#include "job/job.h"
#include "train/learner_settings.h"

namespace headrace {

/// What learning from the whole table would take.
struct CostEstimate {
  double seconds = 0;
  double pass_seconds = 0;  ///< Of one pass that learns or scores.
  double passes = 0;
  bool is_guessed = false;  ///< The sample did not show when it would stop.
  bool rereads = false;     ///< It has a use for blocks in memory.
  TrainerMemory memory;
  uint64_t reserved_bytes = 0;  ///< All that the job must reserve while it learns.
  uint64_t resident_bytes = 0;
  uint64_t gpu_bytes = 0;
};

/// The table has `scale` times the rows of `dataset`. `model` lacks only its parameters.
[[nodiscard]] CostEstimate estimate_cost(Job& job, Dataset& dataset, const Model& model, const TrainOptions& options,
                                         const LearnerOptions& learner, double scale);

}  // namespace headrace
