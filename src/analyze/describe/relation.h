// Measures how much each column says about the target.
#pragma once

#include <vector>

#include "headrace/analysis.h"

namespace headrace {

/// The target's values in a sample of rows. Methods take another column's values in the same rows. NaN means missing.
class TargetSample {
 public:
  TargetSample(std::vector<double> labels, bool has_classes);

  /// Returns the share of the target's variance, or of its Gini impurity, that the column's categories or quantile bins
  /// explain, adjusted for chance. Returns nothing if the sample is too small or the target is constant.
  [[nodiscard]] std::optional<Estimate> explained_by(const std::vector<double>& values, bool are_numbers) const;
  /// Whether the column alone predicts the target so well that it is probably a leak.
  [[nodiscard]] bool is_given_away_by(const std::vector<double>& values, bool are_numbers) const;

 private:
  /// Returns the values of the rows that have a label.
  [[nodiscard]] std::vector<double> labelled(const std::vector<double>& values) const;
  /// Returns the sum of squares of `labels` around their mean. Classes are treated as one-hot vectors.
  [[nodiscard]] double scatter(std::vector<double> labels) const;

  const std::vector<double> all_labels_;
  const std::vector<double> labels_;
  const bool has_classes_;
};

}  // namespace headrace
