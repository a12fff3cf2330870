#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace headrace {

struct ScaleOptions {
  bool log_scale_tails = true;  ///< Give a heavy-tailed column a logarithmic term beside its linear one.
  bool extrapolate = true;      ///< Let values go somewhat beyond the range of the training rows.
  /// Clip a heavy tail far further out. A squared error is mostly that of the extreme rows.
  bool keep_extremes = false;
};

/// Standardises a column from a sample of its values, missing ones included, and its exact range, where min < max.
/// Values far beyond the bulk are clipped, so that one wild cell cannot flatten the rest.
[[nodiscard]] NumberScale fit_number_scale(std::vector<double> sample, double min, double max, ScaleOptions options);

/// Leaves numbers as they are, unless they lie so far from zero that float32 would blur them.
[[nodiscard]] NumberScale plain_scale(double min, double max);
/// Brings numbers near zero, and clips only where their squares would overflow. `min` is below `max`.
[[nodiscard]] NumberScale rough_scale(std::vector<double> sample, double min, double max);

}  // namespace headrace
