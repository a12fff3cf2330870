#pragma once

#include "learn/run_trainer.h"
#include "runtime/work_folder.h"

namespace headrace {

struct TreeOptions {
  std::optional<uint32_t> rounds;  ///< By default, until the validation rows stop improving.
  uint32_t depth = 6;
  uint32_t bins = 256;
  std::optional<double> rate;  ///< By default, smaller where rounds are cheap and not given.
  double l1 = 0;
  double l2 = 1;
  double min_child_weight = 1;
  double row_share = 1;     ///< That each round draws.
  double column_share = 1;  ///< That each split draws.
};

struct TreeJob {
  Dataset& dataset;
  const Transforms& transforms;
  LabelBinding labels;
  const Problem& problem;
  /// Leave the validation rows out of learning even where rounds are given.
  bool spares_validation = false;
  std::function<WorkFolder&()> work_folder;
};

struct TreeResult {
  Learned learned;
  uint64_t rounds = 0;  ///< That were run.
};

/// Boosts with XGBoost, from pages on disk unless the data is small. Before it starts, it throws an Error that offers
/// a budget and a --sample if what XGBoost keeps for each row cannot fit.
[[nodiscard]] TreeResult train_trees(Context& context, const TreeJob& job, const TreeOptions& options,
                                     const CheckpointPlan& checkpoints);

}  // namespace headrace
