// A column of numbers, in bounded space: its moments and its quantiles.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/random.h"

namespace headrace {

/// Sums of the powers of the distances from the mean, merged as by Pébay (2008).
struct Shape {
  double count = 0;
  double mean = 0;
  long double squares = 0;  ///< Its range holds the powers of any double.
  long double cubes = 0;
  long double quartics = 0;
  double min = INFINITY;
  double max = -INFINITY;

  [[nodiscard]] static Shape of(std::span<const double> values);
  void merge(const Shape& other);
  /// These are corrected for the sample's size, as pandas's are. NaN if there are too few values.
  [[nodiscard]] double deviation() const {
    return count > 1 ? static_cast<double>(std::sqrt(squares / (count - 1))) : NAN;
  }
  [[nodiscard]] double skewness() const;
  [[nodiscard]] double kurtosis() const;
  void fields(auto& archive) { archive(count, mean, squares, cubes, quartics, min, max); }
};

/// One random value from each run of `stride()`, which doubles whenever there are too many.
class RunSample {
 public:
  RunSample(size_t capacity, uint64_t seed) : capacity_(capacity), random_(seed) {}

  void add(std::span<const double> values);
  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  [[nodiscard]] uint64_t stride() const { return stride_; }

 private:
  size_t capacity_;
  Random random_;
  std::vector<double> values_;
  uint64_t stride_ = 1;
  uint64_t seen_ = 0;
  uint64_t next_ = 0;
};

/// Sorted values, each standing for some number of a column's, with a bound on how far off any rank is.
class Quantiles {
 public:
  using Point = std::pair<double, double>;  ///< A value and its weight.

  Quantiles() = default;
  /// Exact.
  explicit Quantiles(std::vector<Point> points);
  /// `count` is how many values it was drawn from.
  Quantiles(const RunSample& sample, double count);

  void merge(const Quantiles& other);
  /// If it has more than `most` points, it keeps that many, of even weight.
  void thin(size_t most);

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }
  [[nodiscard]] double weight() const;
  /// Between neighbours it interpolates, as NumPy does.
  [[nodiscard]] double at(double share) const;
  /// As a share of all values.
  [[nodiscard]] double rank_error() const;
  /// Of the distances from `centre`.
  [[nodiscard]] Quantiles around(double centre) const;

  void fields(auto& archive) { archive(points_, thinning_error_, squared_strides_); }

 private:
  std::vector<Point> points_;
  double thinning_error_ = 0;
  double squared_strides_ = 0;  ///< Summed over the runs that a value was drawn from, for Hoeffding's bound.
};

}  // namespace headrace
