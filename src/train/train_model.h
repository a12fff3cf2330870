// The steps of training, from a prepared model to a trained one.
#pragma once

#include <cstdint>
#include <memory>

#include "train/executor.h"
#include "train/learner_settings.h"

namespace headrace {

/// A model that is ready to be trained.
struct PreparedModel {
  ModelSpec spec;
  /// With --init, this is a copy of the earlier model, with room for the new categories.
  std::unique_ptr<Model> start;
  uint64_t earlier_rows = 0;  ///< The number of rows that the earlier model has seen.
};

struct TrainRequest {
  const TrainOptions& options;
  const LearnerSettings& settings;
  /// The plan's `job` holds the digests of the options. Training adds those of the data and the features.
  CheckpointPlan checkpoints;
  bool has_older_table_choices = false;
};

/// Whether an update learns from its rows as asked, without regard to what the model has already seen.
[[nodiscard]] inline bool takes_full_step(const TrainOptions& options) { return options.full_step || options.epochs; }

/// A model with the memory that it takes.
struct TrainedModel {
  std::unique_ptr<Model> model;
  Reservation memory;
};

/// Learns as the options say: it samples and balances the rows, searches among the candidates, fits the best, and
/// chooses a threshold. Fills in the passes, search results, learning curve and sampled rows of `result`.
[[nodiscard]] TrainedModel train_model(Executor& executor, const TrainRequest& request, PreparedModel prepared,
                                       TrainResult& result);

}  // namespace headrace
