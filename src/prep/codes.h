// Whole numbers that stand for categories.
#pragma once

#include "prep/sample_values.h"
#include "prep/target.h"

namespace headrace {

enum class NumberRole : uint8_t { kAmount, kAmountAndCode, kCode };

/// Gives the roles of a table's whole numbers. A column that might be codes is given to the learner in both ways,
/// unless its values are too many for the rows to pay for, or are spread as counts are.
class CodeFinder {
 public:
  /// `features` are the columns whose effects the sample's labels are cleared of. Trees can single out a number by
  /// themselves, so `for_trees` it takes more to make a column codes.
  CodeFinder(const Schema& schema, const TrainingSummary& summary, const Target& target, std::vector<size_t> features,
             bool for_trees);

  /// `counts` are those of the column's sample.
  [[nodiscard]] NumberRole role_of(size_t column, std::span<const ValueCount> counts, bool is_categorical);

 private:
  /// Whether single values move the label, beyond a trend, by more than learning each of them costs.
  [[nodiscard]] bool values_have_effects(size_t column);
  void find_residuals();

  const Schema& schema_;
  const TrainingSummary& summary_;
  const Target& target_;
  const std::vector<size_t> features_;
  const bool for_trees_;
  /// Of the label or, among many classes, of the commonest few. Empty until they are needed.
  std::vector<std::vector<double>> residuals_;
};

}  // namespace headrace
