// What the validation rows say of a trained classifier's probabilities.
#pragma once

#include "exec/dataset.h"
#include "model/model.h"

namespace headrace {

/// Each class's weighted mean probability over the validation rows.
[[nodiscard]] std::vector<double> mean_probabilities(Context& context, Dataset& dataset, const Model& model);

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
