#pragma once

#include "job/job.h"
#include "train/learner_settings.h"

namespace headrace {

/// What learning from a whole table would take.
struct CostEstimate {
  double seconds = 0;        ///< It is NaN for a network that is too large to try.
  double round_seconds = 0;  ///< The part of `seconds` that a cluster does not shorten, since its shards take turns.
  double pass_seconds = 0;   ///< The time of one pass that learns or scores.
  double passes = 0;
  bool is_guessed = false;  ///< The sample did not show when training would stop.
  bool rereads = false;     ///< The learner reads rows again, so keeping blocks in memory helps.
  TrainerMemory memory;
  uint64_t kept_bytes = 0;      ///< The rows that the learner keeps, in memory as far as the budget allows.
  uint64_t reserved_bytes = 0;  ///< All that the job must reserve while it learns.
  uint64_t resident_bytes = 0;
  uint64_t gpu_bytes = 0;
  std::optional<NetworkSize> network;
};

/// Estimates the time and memory of training by learning briefly from `sample`, with the model that the whole table
/// would get. The whole table has `scale` times the rows of `sample`.
[[nodiscard]] CostEstimate estimate_cost(Job& job, Dataset& sample, const ModelSpec& model, const TrainOptions& options,
                                         const LearnerSettings& settings, double scale);

}  // namespace headrace
