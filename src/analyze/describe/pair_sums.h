#pragma once

#include <span>
#include <vector>

namespace headrace {

/// For Pearson's correlation of each pair of some columns, over the rows that have both.
class PairSums {
 public:
  PairSums() = default;
  explicit PairSums(size_t columns) : columns_(columns), pairs_(columns * (columns - 1) / 2) {}

  /// `cells` has each column's `rows` numbers in turn, with NaN for a gap. It is overwritten.
  void add(std::span<double> cells, size_t rows);
  void merge(const PairSums& other);
  /// NaN if either column is constant in those rows. The columns differ.
  [[nodiscard]] double correlation(size_t first, size_t second) const;
  void fields(auto& archive) { archive(columns_, pairs_); }

 private:
  struct Pair {
    double count = 0;
    double mean_x = 0;
    double mean_y = 0;
    double xx = 0;  ///< These three are around the means.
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
