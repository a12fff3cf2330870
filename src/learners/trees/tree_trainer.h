#pragma once

#include "train/learner.h"

namespace headrace {

/// Boosts with XGBoost, from pages on disk unless the data is small. Before it starts, it throws an Error that offers
/// a budget and a --sample if what XGBoost keeps for each row cannot fit. On a cluster, it runs one task on each
/// worker, and those talk through XGBoost's own collective.
[[nodiscard]] std::unique_ptr<Trainer> make_tree_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
