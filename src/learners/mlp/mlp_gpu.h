#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gpu/gpu.h"
#include "learners/mlp/gpu_kernels.h"
#include "learners/mlp/mlp_layout.h"

namespace headrace {

/// Runs the network forward and backward on a GPU, a batch at a time. The rows are in device memory.
class MlpOnGpu {
 public:
  /// References to the trainer's state on the host.
  struct State {
    std::span<float> weights;
    std::span<float> moments;  ///< Adam's first moments of all its weights, and then the second moments.
    std::span<float> sums;
    LossScale& scale;
    double& loss;
    double& weight;
  };

  /// `uses_adam` says for each table whether Adam trains it.
  MlpOnGpu(Gpu& gpu, const MlpLayout& layout, const Loss& loss, Precision precision, size_t batch,
           const std::vector<bool>& uses_adam, const State& state);

  [[nodiscard]] DeviceState& device_state() { return device_state_; }

  /// Runs a batch forward. Call `add_losses` before more than `max_rows` rows have gone forward.
  void forward(const Features& batch, Dropout dropout);
  /// Updates the weights from the batch that was last run forward.
  void step(const Features& batch, const AdamStep& adam, float embedding_rate, float prior);
  /// Adds the loss and weight of `rows` to the state. They must be the rows that have gone forward since the last call.
  void add_losses(const Features& rows);
  [[nodiscard]] size_t max_rows() const { return max_rows_; }

 private:
  struct Layer {
    Matrix inputs;
    Matrix weights;
    Matrix gradients;  ///< The gradients of the layer's outputs.
  };

  void plan_inputs(const std::vector<bool>& uses_adam);
  void upload_state();
  void backward(size_t rows);
  [[nodiscard]] Matrix product(const Matrix& a, const Matrix& b) const;

  Gpu& gpu_;
  const MlpLayout& layout_;
  const Loss& loss_;
  const bool scales_loss_;
  const State state_;
  const size_t max_rows_;
  GpuArrays arrays_;
  DeviceState device_state_;
  std::vector<Layer> layers_;
  const NetworkInput* inputs_ = nullptr;
  RoundedLayers rounded_{};
  Embeddings embeddings_{};
  const size_t* adam_slots_ = nullptr;
  Scaling scaling_;
  float* weights_ = nullptr;
  float* products_ = nullptr;
  float* layer_gradients_;
  float* losses_;
  Dropout dropout_;  ///< That of the last `forward`.
  size_t forward_rows_ = 0;
};

}  // namespace headrace
