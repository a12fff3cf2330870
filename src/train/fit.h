// Fits one model to the rows that an executor holds.
#pragma once

#include <cstdint>
#include <memory>

#include "train/executor.h"

namespace headrace {

struct FittedModel {
  std::unique_ptr<Model> model;
  uint64_t passes = 0;
  LearningCurve curve;
  MeasuredRows measured;
  double validation_loss = NAN;  ///< See `Trainer::validation_loss`.
  EnsembleReport ensemble;
};

/// Trains one model with one set of parameters. Search and balancing wrap this.
[[nodiscard]] FittedModel fit(Executor& executor, TrainSpec spec, const ModelSpec& model_spec,
                              const CheckpointPlan& checkpoints);

/// Returns the name of the loss that learners measure on validation rows, in the units of its score.
[[nodiscard]] std::string loss_measure(const ModelSpec& spec);

/// Chooses the device for `specs`, and calls `learn`. An ensemble does that for each of its members instead.
void with_device_for(Executor& executor, std::span<const TrainSpec> specs, const std::function<void()>& learn);

/// Returns the spec for learning from all training rows, without sampling or balancing. The spec has no parameters yet,
/// and points into `model_spec`.
[[nodiscard]] TrainSpec plain_train_spec(const Learner& learner, const ModelSpec& model_spec, const Dataset& dataset,
                                         const TrainOptions& options);

}  // namespace headrace
