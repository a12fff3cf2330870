// Checks the options of `train` against the chosen learner, and turns them into settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "train/learner.h"
#include "train/thresholds.h"

namespace headrace {

/// One combination of the values of --param.
struct Candidate {
  ParamValues given;
  Params params;
};

/// The learner, loss, parameters and features that the options ask for.
struct LearnerSettings {
  const Learner* learner = nullptr;
  LossHandle loss;                    ///< It is null if the task's default loss applies.
  std::vector<Candidate> candidates;  ///< Several candidates make a search.
  TransformOptions transforms;
  bool shares_slots_among_outputs = false;  ///< The hashed slots are to be divided by the number of outputs.
  std::optional<ThresholdGoal> threshold;
};

/// Throws a usage Error for an option that the learner does not take. `start` is the model of --init, or null.
/// `is_older_job` says that the job resumes a checkpoint of the first release, and so has that release's default
/// learner.
[[nodiscard]] LearnerSettings read_settings(const TrainOptions& options, const Model* start, bool is_older_job = false);

[[nodiscard]] std::vector<std::string> learner_names();

}  // namespace headrace
