#pragma once

#include "gpu/gpu.h"
#include "learners/mlp/gpu_kernels.h"
#include "learners/mlp/mlp_layout.h"

namespace headrace {

/// The network's passes and steps on a GPU, a batch at a time. Rows are in its memory.
class MlpOnGpu {
 public:
  /// The trainer's, on the host.
  struct State {
    std::span<float> weights;
    std::span<float> moments;  ///< The first of each weight that Adam trains, and then the second.
    std::span<float> sums;
    LossScale& scale;
    double& loss;
    double& weight;
  };

  /// `uses_adam` is for each table.
  MlpOnGpu(Gpu& gpu, const MlpLayout& layout, const Loss& loss, Precision precision, size_t batch,
           const std::vector<bool>& uses_adam, const State& state);

  [[nodiscard]] DeviceState& device_state() { return device_state_; }

  /// Adds to the state's loss and weight once `add_losses` is called, which may wait for up to `most_rows` rows.
  void forward(const Features& batch);
  /// After `forward`.
  void step(const Features& batch, const AdamStep& adam, float embedding_rate, float prior);
  /// For the rows that have gone forward since the last call.
  void add_losses(const Features& rows);
  [[nodiscard]] size_t most_rows() const { return most_rows_; }

 private:
  struct Layer {
    Matrix inputs;
    Matrix weights;
    Matrix gradients;  ///< Of its outputs.
  };

  void plan_inputs(const std::vector<bool>& uses_adam);
  void take_state();
  void backward(size_t rows);
  [[nodiscard]] Matrix product(const Matrix& a, const Matrix& b) const;

  Gpu& gpu_;
  const MlpLayout& layout_;
  const Loss& loss_;
  const bool scales_loss_;
  const State state_;
  const size_t most_rows_;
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
  size_t forward_rows_ = 0;
};

}  // namespace headrace
