#pragma once

#include <variant>

#include "learners/linear/linear_trainer.h"
#include "learners/mlp/mlp_trainer.h"
#include "learners/pca/pca_trainer.h"
#include "learners/trees/tree_trainer.h"
#include "prep/fit_transforms.h"
#include "train/thresholds.h"

namespace headrace {

struct KmeansOptions {
  size_t clusters = 0;

  void fields(auto& archive) { archive(clusters); }
};

using LearnerOptions = std::variant<LinearOptions, TreeOptions, MlpOptions, KmeansOptions, PcaOptions>;

/// One combination of the values of --param.
struct Candidate {
  std::map<std::string, std::string> params;
  LearnerOptions options;
};

/// What the options say of learning.
struct LearnerSettings {
  ModelKind kind = ModelKind::kLinear;
  std::vector<Candidate> candidates;  ///< More than one make a search.
  TransformOptions transforms;
  std::optional<ThresholdGoal> threshold;
};

/// Throws a usage Error for an option that the model does not take. `start` is the model of --init, or null.
[[nodiscard]] LearnerSettings read_settings(const TrainOptions& options, const Model* start);

}  // namespace headrace
