// Uses the validation rows to choose a classifier's threshold and to measure its mean probabilities.
#pragma once

#include <cstdint>
#include <vector>

#include "metrics/sorted_scores.h"
#include "train/executor.h"
#include "train/sent_model.h"

namespace headrace {

/// The aggregate that sums each class's weighted probability over the validation rows.
struct ProbabilitySums {
  static constexpr const char* kName = "calibrating";
  using State = Sums;

  SentModel model;

  [[nodiscard]] Sums run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(model); }
};

/// The aggregate that sketches a binary classifier's margins on the validation rows.
struct ValidationLevels {
  static constexpr const char* kName = "ranking";
  using State = LevelSketch;

  SentModel model;

  [[nodiscard]] LevelSketch run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(model); }
};

/// Each class's weighted mean probability over the validation rows.
[[nodiscard]] std::vector<double> mean_probabilities(Executor& executor, const Model& model);

/// What a binary classifier's threshold is to achieve.
struct ThresholdGoal {
  enum class Kind : uint8_t { kGiven, kPrecision, kRecall, kTop, kF1 };

  Kind kind = Kind::kGiven;
  double value = 0;
};

/// Returns the probability from which rows are called positive, chosen on the validation rows. Throws if no threshold
/// can reach the goal.
[[nodiscard]] double choose_threshold(Executor& executor, const Model& model, const ThresholdGoal& goal);

}  // namespace headrace
