#pragma once

#include "learn/checkpoint.h"

namespace headrace {

struct CheckpointPlan {
  Path path;
  JobIdentity job;
  double every_seconds = 0;
  bool resume = false;
  bool saves_at_end = false;  ///< For a job that has more to do.
};

/// Gives `trainer` the passes that it asks for, saving its state between windows now and then, and when interrupted.
/// Returns the number of passes.
uint64_t run_trainer(Context& context, Scan& scan, Trainer& trainer, const CheckpointPlan& checkpoints);

}  // namespace headrace
