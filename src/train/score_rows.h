// Measures a model's metrics on the test rows or on training rows.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "model/model.h"
#include "train/executor.h"

namespace headrace {

struct ScoreRequest {
  std::optional<TrainingRows> training;  ///< If set, these training rows are scored instead of the test rows.
  std::string by;                        ///< If set, each of this column's values (at most 1,000) is also scored.
  /// Warn if the model does not beat the constant, or if the rows have drifted.
  bool warns = false;
  bool detects_training_rows = false;
  std::vector<float> class_weights;
};

struct ScoredRows {
  Scores scores;
  double mean_loss = NAN;
  std::vector<GroupScores> groups;
  /// Whether at least a tenth of the scored rows seem to be training rows. It needs `detects_training_rows`.
  bool has_training_rows = false;
};

[[nodiscard]] ScoredRows score_rows(Executor& executor, const Model& model, const ScoreRequest& request);

}  // namespace headrace
