// The passes of k-means and PCA on a GPU. Rows are in its memory, and every array that is passed is mirrored there.
#pragma once

#include "gpu/gpu.h"
#include "learners/kmeans/centres.h"

namespace headrace {

class CentresOnGpu {
 public:
  CentresOnGpu(Gpu& gpu, std::span<float> centres, CentreSums& sums, size_t most_rows);

  [[nodiscard]] DeviceState& device_state() { return device_state_; }
  /// Adds each row to its nearest centre's sums, and its weighted squared distance to `cost`.
  void add(const Features& rows, double& cost);
  /// As CentreSums::move.
  void move();

 private:
  Gpu& gpu_;
  const std::span<float> centres_;
  CentreSums& sums_;
  const size_t run_;
  GpuArrays arrays_;
  DeviceState device_state_;
  CentreList list_;
  float* products_;
  float* costs_;
  float* ones_;
  float* run_sums_;
};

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
