// The passes of PCA on a GPU. Rows are in its memory, and every array that is passed is mirrored there.
#pragma once

#include "gpu/gpu.h"

namespace headrace {

class CovarianceOnGpu {
 public:
  /// `basis` has a row of `width` for each column, or is empty for the identity. `sums` has that shape too.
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
