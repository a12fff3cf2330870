#pragma once

#include "learners/trees/boosting.h"
#include "train/run_trainer.h"

namespace headrace {

struct TreeResult {
  Learned learned;
  uint64_t rounds = 0;  ///< That were run.
};

/// Boosts with XGBoost, from pages on disk unless the data is small. Before it starts, it throws an Error that offers
/// a budget and a --sample if what XGBoost keeps for each row cannot fit.
[[nodiscard]] TreeResult train_trees(Context& context, const TreeJob& job, const TreeOptions& options,
                                     const CheckpointPlan& checkpoints);

}  // namespace headrace
