// PCA's passes on a GPU. The rows are in device memory, and every array that is passed is copied there.
#pragma once

#include <cstddef>
#include <span>

#include "gpu/gpu.h"

namespace headrace {

class CovarianceOnGpu {
 public:
  /// `basis` has `width` values for each column, or is empty for the identity. `sums` has `width` values for each
  /// column.
  CovarianceOnGpu(Gpu& gpu, std::span<float> basis, std::span<double> sums, size_t width);

  [[nodiscard]] DeviceState& device_state() { return device_state_; }
  /// Adds the rows' weighted covariance, times the basis, to the sums.
  void add(const Features& rows);

 private:
  Gpu& gpu_;
  const std::span<float> basis_;
  const std::span<double> sums_;
  const size_t width_;
  GpuArrays arrays_;
  DeviceState device_state_;
  float* projected_;
  float* product_;
};

}  // namespace headrace
