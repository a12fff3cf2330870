// The distribution of one column's sampled values, and how far two of them are apart.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace headrace {

struct ValueShare {
  double value = 0;
  double share = 0;

  void fields(auto& archive) { archive(value, share); }
};

struct Distribution {
  bool has_categories = false;
  double rows = 0;       ///< The size of the sample.
  double missing = 0;    ///< A share of all rows.
  double fractions = 0;  ///< The share of the numbers that are not whole.
  /// The values in rising order, with their shares of the rows that have a value. Once it has been shrunk, a number
  /// stands for its neighbours too, and the rarer categories are left out.
  std::vector<ValueShare> values;

  /// A NaN in `sample` is a missing value.
  [[nodiscard]] static Distribution of(std::span<const double> sample, bool has_categories);
  /// Keeps about `count` values.
  void shrink(size_t count);
  /// Mixes in `other`, which then makes up `share` of the rows.
  void blend(const Distribution& other, double share);

  [[nodiscard]] double present_rows() const { return rows * (1 - missing); }
  [[nodiscard]] double share_of(double value) const;
  /// Returns the distribution of the numbers that are neither missing nor zero.
  [[nodiscard]] Distribution without_zeros() const;
  /// Returns the distribution of the numbers' absolute values.
  [[nodiscard]] Distribution magnitudes() const;
  /// There must be some numbers.
  [[nodiscard]] double quantile(double level) const;

  void fields(auto& archive) { archive(has_categories, rows, missing, fractions, values); }
};

/// A distance between two samples, from 0 to 1.
struct Distance {
  double value = 0;
  double noise = 1;  ///< Two samples of one distribution are hardly ever further apart than this.
};

// In these functions, `dependence` is how many of the new rows are worth one independent row.

/// Returns the difference in the share of missing values.
[[nodiscard]] Distance missing_distance(const Distribution& trained, const Distribution& now, double dependence = 1);
/// Returns the difference in the share of numbers that are not whole. Seasons move a column's values, but seldom this.
[[nodiscard]] Distance fraction_distance(const Distribution& trained, const Distribution& now, double dependence = 1);
/// Returns the Kolmogorov-Smirnov distance for numbers, and the total variation distance for categories. Missing values
/// play no part.
[[nodiscard]] Distance value_distance(const Distribution& trained, const Distribution& now, double dependence = 1);
/// Returns the noise of a share that is measured on two samples of these sizes.
[[nodiscard]] double share_noise(double rows, double other_rows);

}  // namespace headrace
