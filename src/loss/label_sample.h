#pragma once

#include <span>
#include <vector>
#include "prep/sketches.h"

namespace headrace {

/// Takes pairs of a value and its weight, in rising order. Returns the lowest value that has `weight` at or below it.
[[nodiscard]] double value_at_weight(std::span<const std::pair<double, double>> sorted, double weight);

/// What a loss knows of the training labels when it chooses how to code them.
struct LabelSample {
  Moments moments;                                ///< These are exact. With an exposure, they are those of the rates.
  double mean_exposure = 1;                       ///< A training row's mean weight from its exposure.
  std::vector<std::pair<double, double>> sorted;  ///< Each sampled row's label and weight.

  /// Returns the lowest label that this share of the weight is at or below.
  [[nodiscard]] double quantile(double level) const;
  /// Returns about the labels' mean distance from their median, which outliers have little effect on. It is above 0.
  [[nodiscard]] double robust_spread() const;
  [[nodiscard]] double share_of_zeros() const;
};

}  // namespace headrace
