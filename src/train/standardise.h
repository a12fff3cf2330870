#pragma once

#include "prep/transforms.h"
#include "train/executor.h"

namespace headrace {

/// For each number: its weight over the training rows that have it, its weighted sum, and that of its squares.
struct NumberSums {
  static constexpr const char* kName = "standardising";
  using State = Sums;

  Transforms transforms;
  double weight_unit = 1;

  [[nodiscard]] Sums run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(transforms, weight_unit); }
};

/// Gives each number just the mean 0 and the variance 1 over the training rows that have it, in one pass. `transforms`
/// has only numbers, each on some rough scale that does not clip.
void standardise_exactly(Executor& executor, Transforms& transforms);

}  // namespace headrace
