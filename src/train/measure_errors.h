// Scores a sample of the validation rows, for a regression's prediction intervals and an ensemble's weights.
#pragma once

#include <memory>
#include "train/executor.h"
#include "train/sent_model.h"

namespace headrace {

/// With fewer validation rows than this, an update is not fitted a second time to measure them.
inline constexpr uint64_t kMinRowsOfUpdate = 200;

/// Returns a trainer that makes one more pass, to score the validation rows just before `trainer` learns from them.
[[nodiscard]] std::unique_ptr<Trainer> with_error_measuring(Context& context, const TrainSpec& spec,
                                                            std::unique_ptr<Trainer> trainer);

/// The aggregate that scores a sample of the training rows with a finished model.
struct SampledErrors {
  static constexpr const char* kName = "measuring errors";
  using State = MeasuredRows;

  SentModel model;
  TrainingRows rows = TrainingRows::kValidation;
  uint64_t wanted = 0;  ///< About this many rows are taken,
  uint64_t total = 0;   ///< of this many in all shards.
  double weight_unit = 1;
  std::vector<float> class_weights;

  [[nodiscard]] MeasuredRows run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(model, rows, wanted, total, weight_unit, class_weights); }
};

/// Scores about `wanted` of the given training rows.
[[nodiscard]] MeasuredRows measure_errors(Executor& executor, const Model& model, const LabelBinding& labels,
                                          TrainingRows rows, uint64_t wanted);

/// Trains a model like `model` without the validation rows, and scores those. It serves a trainer that measures none.
[[nodiscard]] MeasuredRows errors_of_second_fit(Executor& executor, TrainSpec spec, const Model& model);

}  // namespace headrace
