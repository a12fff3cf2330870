// The passes of k-means on a GPU. The rows are in device memory, and every array that is passed is copied there.
#pragma once

#include <cstddef>
#include <span>

#include "gpu/gpu.h"
#include "learners/kmeans/centres.h"
#include "learners/kmeans/gpu_kernels.h"

namespace headrace {

class CentresOnGpu {
 public:
  CentresOnGpu(Gpu& gpu, std::span<float> centres, CentreSums& sums, size_t max_rows);

  [[nodiscard]] DeviceState& device_state() { return device_state_; }
  /// Adds each row to its nearest centre's sums, and its weighted squared distance to `cost`.
  void add(const Features& rows, double& cost);
  /// Moves each centre that has rows to their mean.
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

}  // namespace headrace
