// Summarises a numeric column in bounded space, by its moments and its quantiles.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/random.h"

namespace headrace {

/// The central moments and the range of some numbers. Merging follows Pébay (2008).
struct CentralMoments {
  double count = 0;
  double mean = 0;
  long double squares = 0;  ///< A long double has the range for the fourth power of any double.
  long double cubes = 0;
  long double quartics = 0;
  double min = INFINITY;
  double max = -INFINITY;

  [[nodiscard]] static CentralMoments of(std::span<const double> values);
  void merge(const CentralMoments& other);
  /// These three statistics are corrected for sample size, as in pandas. They are NaN if there are too few values.
  [[nodiscard]] double deviation() const {
    return count > 1 ? static_cast<double>(std::sqrt(squares / (count - 1))) : NAN;
  }
  [[nodiscard]] double skewness() const;
  [[nodiscard]] double kurtosis() const;
  void fields(auto& archive) { archive(count, mean, squares, cubes, quartics, min, max); }
};

/// Samples one random value from each run of `stride()` values. The stride doubles whenever the sample is full.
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

/// A quantile sketch: sorted, weighted values, with a bound on the error of any rank.
class Quantiles {
 public:
  using Point = std::pair<double, double>;  ///< A value and its weight.

  Quantiles() = default;
  /// Makes an exact sketch from all values.
  explicit Quantiles(std::vector<Point> points);
  /// Makes a sketch from a sample that was drawn from `count` values.
  Quantiles(const RunSample& sample, double count);

  void merge(const Quantiles& other);
  /// Reduces the sketch to at most `max_points` points, whose weights are multiples of an equal share.
  void thin(size_t max_points);

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }
  [[nodiscard]] double weight() const;
  /// Returns the quantile at `share`, interpolating between neighbours as NumPy does.
  [[nodiscard]] double at(double share) const;
  /// Returns the bound on the error of a rank, as a share of all values.
  [[nodiscard]] double rank_error() const;
  /// Returns a sketch of the values' absolute distances from `centre`.
  [[nodiscard]] Quantiles around(double centre) const;

  void fields(auto& archive) { archive(points_, thinning_error_, squared_strides_); }

 private:
  std::vector<Point> points_;
  double thinning_error_ = 0;
  double squared_strides_ = 0;  ///< The sum of the sampled runs' squared lengths, for Hoeffding's bound.
};

}  // namespace headrace
