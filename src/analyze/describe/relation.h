#pragma once

#include <vector>

#include "headrace/analysis.h"

namespace headrace {

/// A target's values in a sample of rows, and what another column's values in those rows say of them. NaN is a gap.
class TargetSample {
 public:
  TargetSample(std::vector<double> labels, bool has_classes);

  /// The share of the target's variance, or of its Gini impurity, that lies between the column's categories or
  /// quantile bins, less what chance would give.
  [[nodiscard]] std::optional<Estimate> explained_by(const std::vector<double>& values, bool are_numbers) const;
  [[nodiscard]] bool is_given_away_by(const std::vector<double>& values, bool are_numbers) const;

 private:
  /// Those of the rows that have a label.
  [[nodiscard]] std::vector<double> labelled(const std::vector<double>& values) const;
  /// The sum of squares around their mean. A class counts as a one among zeros.
  [[nodiscard]] double scatter(std::vector<double> labels) const;

  const std::vector<double> all_labels_;
  const std::vector<double> labels_;
  const bool has_classes_;
};

}  // namespace headrace
