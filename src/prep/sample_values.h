// Counts, ranks and groups the values of a sampled column.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace {

struct ValueCount {
  double value = 0;
  uint64_t rows = 0;
};

/// Returns the values that are not missing, in ascending order.
[[nodiscard]] std::vector<double> sorted_numbers(std::span<const double> sample);

/// Counts the rows of each distinct value, in ascending order of value. Missing values are left out.
[[nodiscard]] std::vector<ValueCount> count_values(std::span<const double> sample);

/// Replaces each number with its rank, so that outliers have little influence. A missing value gets the middle rank.
[[nodiscard]] std::vector<double> ranks_of(std::vector<double> sample);

/// Returns how many equally frequent values would repeat as often as these do, or infinity if no value repeats.
[[nodiscard]] double effective_values(std::span<const ValueCount> counts);

/// The rows of a sample, grouped by their value in one column. The missing value has a group like any other.
struct ValueGroups {
  explicit ValueGroups(std::span<const double> sample);

  std::vector<uint32_t> of_row;    ///< The group of each row, as an index into `counts`.
  std::vector<ValueCount> counts;  ///< The value and size of each group, in order of first appearance.
};

}  // namespace headrace
