#include "learners/mlp/mlp_gpu.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace headrace {

MlpOnGpu::MlpOnGpu(Gpu& gpu, const MlpLayout& layout, const Loss& loss, Precision precision, size_t batch,
                   const std::vector<bool>& uses_adam, const State& state)
    : gpu_(gpu),
      layout_(layout),
      loss_(loss),
      scales_loss_(precision == Precision::kFp16),
      state_(state),
      max_rows_(((1U << 17) / batch + 1) * batch),
      arrays_(gpu),
      device_state_(gpu),
      layer_gradients_(arrays_.zeros<float>(layout.layer_weights())),
      losses_(arrays_.zeros<float>(max_rows_)) {
  std::vector<Matrix> weights;
  size_t widest = 0;
  for (const MlpLayout::Layer& layer : layout.layers()) {
    weights.push_back(arrays_.matrix(precision, layer.inputs + 1, layer.outputs));
    layers_.push_back({arrays_.matrix(precision, batch, layer.inputs + 1), weights.back(),
                       arrays_.matrix(precision, batch, layer.outputs)});
    widest = std::max({widest, layer.inputs, layer.outputs});
  }
  rounded_ = {arrays_.copy_of(weights)};
  products_ = arrays_.zeros<float>(batch * widest);
  scaling_.overflows = arrays_.zeros<FixedSum>(1);
  plan_inputs(uses_adam);
}

void MlpOnGpu::plan_inputs(const std::vector<bool>& uses_adam) {
  const FeatureShape& shape = layout_.shape();
  std::vector<NetworkInput> inputs;
  std::vector<Origin> embedded;
  for (const DenseInput& input : layout_.dense_inputs())
    inputs.push_back({.origin = Origin::of(CellKind::kNumber, input.feature), .part = input});
  for (size_t t = 0; t < shape.tables.size(); ++t) embedded.push_back(Origin::of(CellKind::kCategory, t));
  for (size_t s = 0; s < shape.sparse.size(); ++s) {
    const Origin origin = Origin::of(CellKind::kSparse, s);
    const bool is_direct = shape.sparse[s] <= MlpLayout::kMaxDirectSlots;
    for (size_t slot = 0; is_direct && slot < shape.sparse[s]; ++slot) inputs.push_back({origin, false, slot});
    if (!is_direct) embedded.push_back(origin);
  }
  for (const Cross& cross : shape.crosses) embedded.push_back(Origin::of(cross));

  std::vector<EmbeddingTable> tables;
  std::vector<size_t> adam_slots;
  for (size_t t = 0; t < embedded.size(); ++t) {
    const MlpLayout::Table& table = layout_.tables()[t];
    for (size_t e = 0; e < layout_.embedding(); ++e) inputs.push_back({embedded[t], true, table.offset + e});
    tables.push_back({embedded[t], layout_.first_slot(t), uses_adam[t]});
    for (size_t slot = 0; uses_adam[t] && slot < table.slots; ++slot)
      adam_slots.push_back(layout_.first_slot(t) + slot);
  }
  inputs.emplace_back();  // This input is the column of ones.
  inputs_ = arrays_.copy_of(inputs);
  adam_slots_ = arrays_.copy_of(adam_slots);
  embeddings_ = {.tables = arrays_.copy_of(tables),
                 .table_count = static_cast<uint32_t>(tables.size()),
                 .size = static_cast<uint32_t>(layout_.embedding()),
                 .gradients = arrays_.zeros<FixedSum>(layout_.slots() * layout_.embedding()),
                 .squares = arrays_.zeros<FixedSum>(layout_.slots())};
}

void MlpOnGpu::upload_state() {
  if (device_state_.is_on_device()) return;
  weights_ = device_state_.of(state_.weights);
  if (embeddings_.table_count > 0) embeddings_.weights = weights_ + layout_.tables()[0].offset;
  if (scales_loss_) scaling_.scale = device_state_.of_one(state_.scale);
  gpu_.run(layout_.layer_weights(), RoundLayers{weights_, rounded_});
}

Matrix MlpOnGpu::product(const Matrix& a, const Matrix& b) const {
  const Matrix out = Matrix::of(products_, a.rows, b.columns);
  gpu_.device().multiply(a, b, out);
  return out;
}

void MlpOnGpu::forward(const Features& batch, Dropout dropout) {
  dropout_ = dropout;
  upload_state();
  const size_t rows = batch.rows;
  gpu_.run(rows * layers_[0].inputs.columns,
           GatherInputs{inputs_, batch, weights_, embeddings_.size, layers_[0].inputs});
  for (size_t l = 0; l < layers_.size(); ++l) {
    const Matrix sums = product(layers_[l].inputs.slice(0, rows), layers_[l].weights);
    if (l + 1 < layers_.size()) {
      gpu_.run(rows * layers_[l + 1].inputs.columns, Rectify{sums, layers_[l + 1].inputs, dropout.for_layer(l)});
    } else {
      gpu_.run(rows,
               loss_.gpu_kernel({batch, sums, layers_[l].gradients, losses_ + forward_rows_, false, scaling_.scale}));
    }
  }
  forward_rows_ += rows;
}

void MlpOnGpu::add_losses(const Features& rows) {
  gpu_.device().add_up(losses_, std::exchange(forward_rows_, 0), device_state_.of_one(state_.loss));
  gpu_.device().add_up(rows.weights, rows.rows, device_state_.of_one(state_.weight));
}

// Leaves the embeddings' gradients in `products_`.
void MlpOnGpu::backward(size_t rows) {
  for (size_t l = layers_.size(); l-- > 0;) {
    const Layer& layer = layers_[l];
    const Matrix gradients = layer.gradients.slice(0, rows);
    gpu_.device().multiply(
        layer.inputs.slice(0, rows).transposed(), gradients,
        Matrix::of(layer_gradients_ + layout_.layers()[l].offset, layer.weights.rows, layer.weights.columns));
    const size_t fixed = l == 0 ? layout_.direct() : 0;
    const size_t learned = layout_.layers()[l].inputs - fixed;
    if (learned == 0) return;
    const Matrix earlier = product(gradients, layer.weights.slice(fixed, learned).transposed());
    if (l > 0) gpu_.run(rows * learned, PassBack{earlier, layer.inputs, layers_[l - 1].gradients, dropout_.gain()});
  }
}

void MlpOnGpu::step(const Features& batch, const AdamStep& adam, float embedding_rate, float prior) {
  backward(batch.rows);
  const size_t count = layout_.layer_weights();
  const size_t moments = state_.moments.size() / 2;
  float* first = device_state_.of(state_.moments);
  if (scales_loss_) gpu_.run(count, FindOverflow{layer_gradients_, scaling_});
  gpu_.run(count, StepLayers{{adam, first, first + moments}, layer_gradients_, weights_, rounded_, scaling_});
  const size_t cells = batch.rows * embeddings_.table_count;
  gpu_.run(cells * embeddings_.size, SumEmbeddingGradients{embeddings_, batch, products_, scaling_});
  gpu_.run(moments - count,
           StepSmallTables{embeddings_, adam_slots_, {adam, first + count, first + moments + count}, scaling_});
  if (moments - count < layout_.slots() * embeddings_.size)
    gpu_.run(cells, StepLargeTables{embeddings_, batch, device_state_.of(state_.sums), embedding_rate, prior});
  if (scales_loss_) gpu_.run(1, UpdateScale{scaling_});
}

}  // namespace headrace
