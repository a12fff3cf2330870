// Fits the NumberScale that standardises a numeric column.
#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace headrace {

struct ScaleOptions {
  bool log_scale_tails = true;  ///< Give a heavy-tailed column a logarithmic term beside its linear one.
  bool extrapolate = true;      ///< Let values go somewhat beyond the range of the training rows.
  /// Clip a heavy tail much further out, since the extreme rows make up most of a squared error.
  bool keep_extremes = false;
};

/// Fits a scale that standardises a column. `sample` may include missing values, and `min` < `max` is the column's
/// exact range. Values far beyond the bulk are clipped, so that one outlier cannot flatten the rest.
[[nodiscard]] NumberScale fit_number_scale(std::vector<double> sample, double min, double max, ScaleOptions options);

/// Returns a scale that leaves numbers as they are, but shifts them if they lie so far from zero that float32 would
/// blur them.
[[nodiscard]] NumberScale plain_scale(double min, double max);
/// Returns a scale that centres numbers on their median and divides them by their range. It clips only where their
/// squares would overflow. `min` must be less than `max`.
[[nodiscard]] NumberScale rough_scale(std::vector<double> sample, double min, double max);

}  // namespace headrace
