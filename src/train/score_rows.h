#pragma once

#include "model/model.h"
#include "train/executor.h"

namespace headrace {

struct ScoreRequest {
  std::optional<TrainingRows> training;  ///< Score these instead of the test rows.
  std::string by;                        ///< A column of at most 1,000 values, to score each of too.
  /// Warn if the model does not beat the constant, or if the rows have drifted.
  bool warns = false;
  bool seeks_training_rows = false;
  std::vector<float> class_weights;
};

struct ScoredRows {
  Scores scores;
  double mean_loss = NAN;
  std::vector<GroupScores> groups;
  /// Whether a tenth of them or more seem to be training rows, going by a sample of those, if that was asked.
  bool has_training_rows = false;
};

[[nodiscard]] ScoredRows score_rows(Executor& executor, const Model& model, const ScoreRequest& request);

}  // namespace headrace
