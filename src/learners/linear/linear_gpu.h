#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "gpu/gpu.h"
#include "learners/linear/gpu_kernels.h"
#include "learners/linear/linear_layout.h"
#include "loss/loss.h"

namespace headrace {

/// Does LinearSweep's work on a GPU. The rows are in device memory, and every array that is passed is copied there.
///
/// Margins are frozen for a batch, as on the CPU. A large term's weight then takes one step for the whole batch.
class LinearOnGpu {
 public:
  struct Rate {
    float first = 0;
    float decay = 0;  ///< The share by which the rate has shrunk when training ends.
  };

  LinearOnGpu(Gpu& gpu, const LinearLayout& layout, const Loss& loss, std::span<Weight> weights, float prior,
              const std::function<Rate(const Term&)>& rate_of);

  [[nodiscard]] DeviceState& device_state() { return device_state_; }
  [[nodiscard]] size_t max_step_rows() const { return std::min<size_t>(batch_, 4096); }

  /// Takes one AdaGrad step on a batch. `penalty` applies only to the small terms.
  void step(const Features& batch, float progress, const Penalty& penalty);
  void penalise_large_terms(float progress, const Penalty& penalty);
  /// Adds the window's loss to `loss`. Unless `totals` is empty, also adds each weight's first or second derivative to
  /// it.
  void measure(const Features& window, double& loss, std::span<double> totals, bool is_second);
  /// Adds the second derivative of squared error to `curvatures`, for every weight but the dense ones.
  void add_curvatures(const Features& window, std::span<float> curvatures);

 private:
  /// Makes sure that the weights are on the GPU.
  void upload_weights();
  void differentiate(const Features& batch, bool is_second);
  void multiply_dense_gradients(const Features& batch);

  Gpu& gpu_;
  const LinearLayout& layout_;
  const Loss& loss_;
  const std::span<Weight> weights_;
  const size_t batch_;
  GpuArrays arrays_;
  DeviceState device_state_;
  std::vector<LinearRun> runs_;
  GpuWeights model_{};
  const SmallWeight* small_weights_ = nullptr;
  uint32_t small_count_ = 0;
  bool has_large_runs_ = false;
  float* derivatives_;
  float* losses_;
};

}  // namespace headrace
