#pragma once

#include "train/executor.h"
#include "train/learner_settings.h"

namespace headrace {

/// A model that is ready to be trained.
struct PreparedModel {
  ModelSpec spec;
  /// Under --init, a copy of that model, with room for the new categories.
  std::unique_ptr<Model> start;
  uint64_t earlier_rows = 0;  ///< The rows that it has seen.
};

struct TrainRequest {
  const TrainOptions& options;
  const LearnerSettings& settings;
  /// Its `job` has the digests of the options. Those of the data and the features are added to it.
  CheckpointPlan checkpoints;
  bool has_older_table_choices = false;
};

/// A model with the memory that it takes.
struct TrainedModel {
  std::unique_ptr<Model> model;
  Reservation memory;
};

/// Learns as the options say: it samples and balances the rows, searches among the candidates, fits the best, and
/// chooses a threshold. Fills in what `result` says of learning.
[[nodiscard]] TrainedModel train_model(Executor& executor, const TrainRequest& request, PreparedModel prepared,
                                       TrainResult& result);

}  // namespace headrace
