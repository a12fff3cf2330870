// Standardises numeric features exactly, for the learners that work on distances and variances.
#pragma once

#include "prep/transforms.h"
#include "train/executor.h"

namespace headrace {

/// The aggregate that gives three sums for each number, over the training rows where it is not missing: the total
/// weight, the weighted sum of values, and the weighted sum of squares.
struct NumberSums {
  static constexpr const char* kName = "standardising";
  using State = Sums;

  Transforms transforms;
  double weight_unit = 1;

  [[nodiscard]] Sums run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(transforms, weight_unit); }
};

/// Rescales each number to mean 0 and variance 1 over the training rows that have it, in one pass. `transforms` must
/// hold only numbers, each on a rough scale that does not clip.
void standardise_exactly(Executor& executor, Transforms& transforms);

}  // namespace headrace
