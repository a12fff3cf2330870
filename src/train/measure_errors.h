// Scores a sample of the validation rows, from which a regression gets its prediction intervals.
#pragma once

#include <memory>
#include "train/executor.h"
#include "train/sent_model.h"

namespace headrace {

/// Returns a trainer that makes one more pass, to score the validation rows just before `trainer` learns from them.
[[nodiscard]] std::unique_ptr<Trainer> with_error_measuring(Context& context, const TrainSpec& spec,
                                                            std::unique_ptr<Trainer> trainer);

/// The aggregate that scores a sample of the training rows with a finished model.
struct SampledErrors {
  static constexpr const char* kName = "measuring errors";
  using State = MeasuredRows;

  SentModel model;
  TrainingRows rows = TrainingRows::kValidation;
  uint64_t step = 1;  ///< One in this many rows is taken.

  [[nodiscard]] MeasuredRows run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(model, rows, step); }
};

}  // namespace headrace
