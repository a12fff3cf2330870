#pragma once

#include <memory>

#include "train/learner.h"

namespace headrace {

/// Makes a trainer that boosts with XGBoost, from pages on disk unless the data is small. If XGBoost's state for all
/// rows cannot fit, the trainer throws an Error that suggests a budget and a --sample before it starts. On a cluster,
/// it runs one task on each worker, and the tasks communicate through XGBoost's own collective.
[[nodiscard]] std::unique_ptr<Trainer> make_tree_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
