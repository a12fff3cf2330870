// The distinct values of a sampled column.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace {

struct ValueCount {
  double value = 0;
  uint64_t rows = 0;
};

/// In rising order, without missing values.
[[nodiscard]] std::vector<ValueCount> count_values(std::span<const double> sample);

/// Each number's place among the others, so that no outlier counts for much. A missing one is in the middle.
[[nodiscard]] std::vector<double> ranks_of(std::vector<double> sample);

/// How many equally common values would repeat as often as these do. Infinite if none repeats.
[[nodiscard]] double effective_values(std::span<const ValueCount> counts);

/// The rows of a sample, grouped by their value in one column. The missing value has a group like any other.
struct ValueGroups {
  explicit ValueGroups(std::span<const double> sample);

  std::vector<uint32_t> of_row;
  std::vector<ValueCount> counts;  ///< In the order of their first rows.
};

}  // namespace headrace
