// Decides whether a column of whole numbers holds amounts, or codes that stand for categories.
#pragma once

#include "prep/sample_values.h"
#include "prep/target.h"

namespace headrace {

enum class NumberRole : uint8_t { kAmount, kAmountAndCode, kCode };

/// Chooses the NumberRole of a table's numeric columns. A column that might be codes is given to the learner both as an
/// amount and as a category, unless it has too few rows for each value, or its values are distributed like counts.
class CodeFinder {
 public:
  /// The effects of the `features` columns are removed from the sampled labels before a column is tested. Trees can
  /// single out a number by themselves, so with `splits_numbers` it takes more evidence to treat a column as codes.
  CodeFinder(const Schema& schema, const TrainingSummary& summary, const Target& target, std::vector<size_t> features,
             bool splits_numbers);

  /// `counts` are the value counts of the column's sample.
  [[nodiscard]] NumberRole role_of(size_t column, std::span<const ValueCount> counts, bool is_categorical);

 private:
  /// Returns whether individual values predict the label, beyond a trend, well enough to pay for a weight for each.
  [[nodiscard]] bool values_have_effects(size_t column);
  void find_residuals();

  const Schema& schema_;
  const TrainingSummary& summary_;
  const Target& target_;
  const std::vector<size_t> features_;
  const bool splits_numbers_;
  /// The residuals of the sampled label or, for classes, of an indicator for each of the most frequent few. They are
  /// computed on first use.
  std::vector<std::vector<double>> residuals_;
};

}  // namespace headrace
