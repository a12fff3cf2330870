// Measures a model's metrics on the test rows or on training rows.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "metrics/paired_losses.h"
#include "model/model.h"
#include "train/executor.h"

namespace headrace {

/// Says how to deal rows into LossParts, so that two models deal them alike.
struct Pairing {
  /// Rows go together if they agree in all of these columns. Without any, each row goes by its position.
  std::vector<std::string> columns;
  Periods periods;              ///< If it names a column, the rows are dealt by their periods too.
  bool squares_errors = false;  ///< The loss is the squared error, whatever the model's own.

  void fields(auto& archive) { archive(columns, periods, squares_errors); }
};

struct ScoreRequest {
  std::optional<TrainingRows> training;  ///< If set, these training rows are scored instead of the test rows.
  std::string by;                        ///< If set, each of this column's values (at most 1,000) is also scored.
  bool warns = false;                    ///< Warn if the model does not beat the constant.
  bool detects_training_rows = false;
  std::vector<float> class_weights;
  std::optional<Pairing> pairing;

  void fields(auto& archive) { archive(training, by, warns, detects_training_rows, class_weights, pairing); }
};

struct ScoredRows {
  Scores scores;
  double mean_loss = NAN;
  std::vector<GroupScores> groups;
  /// Whether at least a tenth of the scored rows seem to be training rows. It needs `detects_training_rows`.
  bool has_training_rows = false;
  bool loses_to_constant = false;   ///< See LossMetric.
  std::vector<double> predictions;  ///< The `profiled_prediction` of a sample of the rows, for a model with a target.
  // These three need a `pairing`.
  LossParts parts;
  LossParts parts_by_period;
  std::vector<LossParts> group_parts;  ///< They are in the order of `groups`.
};

[[nodiscard]] ScoredRows score_rows(Executor& executor, const Model& model, const ScoreRequest& request);

/// Warns if a dataset's test rows have drifted from the model's training rows.
void check_test_rows_for_drift(Context& context, const Dataset& dataset, const Model& model,
                               std::vector<double> predictions);

}  // namespace headrace
