#pragma once

#include "exec/scan.h"
#include "model/model.h"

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
  /// Whether nearly all of a sample of the training rows were among them, if that was asked.
  bool has_training_rows = false;
};

[[nodiscard]] ScoredRows score_rows(Context& context, Dataset& dataset, const Model& model,
                                    const ScoreRequest& request);

/// What a binary classifier's threshold is to achieve.
struct ThresholdGoal {
  enum class Kind : uint8_t { kGiven, kPrecision, kRecall, kTop, kF1 };

  Kind kind = Kind::kGiven;
  double value = 0;
};

/// The probability from which rows are called positive, chosen on the validation rows. Throws if no threshold can
/// reach the goal.
[[nodiscard]] double choose_threshold(Context& context, Dataset& dataset, const Model& model,
                                      const ThresholdGoal& goal);

}  // namespace headrace
