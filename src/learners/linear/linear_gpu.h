#pragma once

#include "gpu/gpu.h"
#include "learners/linear/gpu_kernels.h"
#include "learners/linear/linear_layout.h"
#include "loss/loss.h"

namespace headrace {

/// LinearSweep's work on a GPU. Rows are in its memory, and every array that is passed is mirrored there.
///
/// Margins are frozen for a batch, as on the CPU. A large term's weight then takes one step for the whole batch.
class LinearOnGpu {
 public:
  struct Rate {
    float first = 0;
    float decay = 0;  ///< The share by which it has shrunk when training ends.
  };

  LinearOnGpu(Gpu& gpu, const LinearLayout& layout, const Loss& loss, std::span<Weight> weights, float prior,
              const std::function<Rate(const Term&)>& rate_of);

  [[nodiscard]] DeviceState& device_state() { return device_state_; }
  [[nodiscard]] size_t largest_step() const { return std::min<size_t>(batch_, 4096); }

  /// `penalty` is for the small terms.
  void step(const Features& batch, float progress, const Penalty& penalty);
  void penalise_large_terms(float progress, const Penalty& penalty);
  /// Adds to `loss` and, unless it is empty, each weight's first or second derivative to `totals`.
  void measure(const Features& window, double& loss, std::span<double> totals, bool is_second);
  /// Those of squared error, for all but the dense weights.
  void add_curvatures(const Features& window, std::span<float> curvatures);

 private:
  /// Makes sure that the weights are on the GPU.
  void take_weights();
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
