// Accumulates the sums for a correlation matrix.
#pragma once

#include <span>
#include <vector>

namespace headrace {

/// Gives Pearson's correlation for each pair of columns, over the rows in which both have a value.
class PairSums {
 public:
  PairSums() = default;
  explicit PairSums(size_t columns) : columns_(columns), pairs_(columns * (columns - 1) / 2) {}

  /// Adds a column-major matrix of `rows` rows, with NaN for missing values. Overwrites `cells`.
  void add(std::span<double> cells, size_t rows);
  void merge(const PairSums& other);
  /// Returns NaN if either column is constant in their common rows. `first` and `second` must differ.
  [[nodiscard]] double correlation(size_t first, size_t second) const;
  void fields(auto& archive) { archive(columns_, pairs_); }

 private:
  struct Pair {
    double count = 0;
    double mean_x = 0;
    double mean_y = 0;
    double xx = 0;  ///< xx, yy and xy are sums of products around the means.
    double yy = 0;
    double xy = 0;

    void merge(const Pair& other);
    void fields(auto& archive) { archive(count, mean_x, mean_y, xx, yy, xy); }
  };

  size_t columns_ = 0;
  std::vector<Pair> pairs_;
  std::vector<double> scratch_;
};

}  // namespace headrace
