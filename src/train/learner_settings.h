#pragma once

#include "train/learner.h"
#include "train/thresholds.h"

namespace headrace {

/// One combination of the values of --param.
struct Candidate {
  ParamValues given;
  Params params;
};

/// What the options say of learning.
struct LearnerSettings {
  const Learner* learner = nullptr;
  const Loss* loss = nullptr;         ///< Null if the task is to choose it.
  std::vector<Candidate> candidates;  ///< More than one make a search.
  TransformOptions transforms;
  bool shares_slots_among_outputs = false;  ///< The hashed slots are to be divided by the number of outputs.
  std::optional<ThresholdGoal> threshold;
};

/// Throws a usage Error for an option that the learner does not take. `start` is the model of --init, or null.
[[nodiscard]] LearnerSettings read_settings(const TrainOptions& options, const Model* start);

/// The losses that --loss can name.
[[nodiscard]] std::vector<std::string> loss_names();
[[nodiscard]] std::vector<std::string> learner_names();

}  // namespace headrace
