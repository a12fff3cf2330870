#include "learners/mlp/mlp_layout.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace headrace {
namespace {

void copy_biases(const float* biases, size_t width, size_t rows, float* out) {
  for (size_t r = 0; r < rows; ++r) std::copy_n(biases, width, out + r * width);
}

void rectify(float* values, size_t count) {
  // A NaN is kept, so that divergence shows.
  for (size_t i = 0; i < count; ++i) values[i] = values[i] < 0 ? 0 : values[i];
}

void to_outputs(const float* values, size_t rows, const Outputs& margins) {
  for (size_t k = 0; k < margins.count; ++k) {
    for (size_t r = 0; r < rows; ++r) margins[k][r] = values[r * margins.count + k];
  }
}

}  // namespace

MlpLayout::MlpLayout(FeatureShape shape, size_t outputs, const MlpArchitecture& architecture)
    : shape_(std::move(shape)), embedding_(architecture.embedding) {
  for (const uint32_t slots : shape_.tables) tables_.push_back({slots});
  for (uint32_t s = 0; s < shape_.sparse.size(); ++s) {
    if (shape_.sparse[s] <= kMaxDirectSlots) {
      direct_ += shape_.sparse[s];
    } else {
      wide_sparse_.push_back(s);
      tables_.push_back({shape_.sparse[s]});
    }
  }
  for (const Cross& cross : shape_.crosses) tables_.push_back({cross.slots});
  size_t inputs = direct_ + tables_.size() * embedding_;
  const std::vector<uint32_t>& hidden = architecture.hidden;
  for (size_t l = 0; l <= hidden.size(); ++l) {
    layers_.push_back({inputs, l < hidden.size() ? hidden[l] : outputs, size_});
    inputs = layers_.back().outputs;
    size_ = layer_weights();
  }
  size_ = (size_ + 15) / 16 * 16;  // So that no embedding straddles two cache lines.
  for (Table& table : tables_) {
    table.offset = size_;
    size_ += table.slots * embedding_;
  }
}

size_t MlpLayout::activations() const {
  size_t count = layers_[0].inputs;
  for (const Layer& layer : layers_) count += layer.outputs;
  return count;
}

void MlpLayout::gather(const Features& rows, const float* weights, float* inputs) const {
  const size_t width = layers_[0].inputs;
  for (size_t c = 0; c < shape_.dense; ++c) {
    for (size_t r = 0; r < rows.rows; ++r) inputs[r * width + c] = rows.dense_column(c)[r];
  }
  for (size_t s = 0, first = shape_.dense; s < shape_.sparse.size(); ++s) {
    if (shape_.sparse[s] > kMaxDirectSlots) continue;
    rows.spread_sparse(s, shape_.sparse[s], inputs + first, width);
    first += shape_.sparse[s];
  }
  for (size_t t = 0; t < tables_.size(); ++t) {
    const float* table = weights + tables_[t].offset;
    float* out = inputs + direct_ + t * embedding_;
    constexpr size_t kUsual = 8;  // The default size of an embedding, for which a copy can be inlined.
    if (t < shape_.tables.size() && embedding_ == kUsual) {
      for (size_t r = 0; r < rows.rows; ++r)
        std::memcpy(out + r * width, table + rows.slot_column(t)[r] * kUsual, kUsual * sizeof(float));
      continue;
    }
    for (size_t r = 0; r < rows.rows; ++r) std::fill_n(out + r * width, embedding_, 0.0F);
    for_each_value(t, rows, [&](size_t row, size_t slot, float value) {
      for (size_t e = 0; e < embedding_; ++e) out[row * width + e] += table[slot * embedding_ + e] * value;
    });
  }
}

void MlpLayout::predict(const Kernels& kernels, const Features& rows, const float* weights, float* scratch,
                        const Outputs& margins) const {
  gather(rows, weights, scratch);
  for (const Layer& layer : layers_) {
    float* out = scratch + rows.rows * layer.inputs;
    copy_biases(weights + layer.biases(), layer.outputs, rows.rows, out);
    kernels.multiply(MatrixView::of(scratch, rows.rows, layer.inputs),
                     MatrixView::of(weights + layer.offset, layer.inputs, layer.outputs), out, layer.outputs);
    if (&layer != &layers_.back()) rectify(out, rows.rows * layer.outputs);
    scratch = out;
  }
  to_outputs(scratch, rows.rows, margins);
}

MlpTile::MlpTile(const MlpLayout& layout, const Loss& loss, size_t rows, std::unique_ptr<Multiplier> multiplier)
    : layout_(layout),
      loss_(loss),
      rows_(rows),
      multiplier_(std::move(multiplier)),
      margins_(rows * layout.layers().back().outputs) {
  values_.emplace_back(rows * layout.layers()[0].inputs);
  for (const MlpLayout::Layer& layer : layout.layers()) values_.emplace_back(rows * layer.outputs);
  gradients_.resize(rows * std::ranges::max(layout.layers(), {}, &MlpLayout::Layer::outputs).outputs);
  earlier_gradients_.resize(gradients_.size());
}

// This covers the activations, their gradients, and the rounded or packed copies of a product's operands.
uint64_t MlpTile::bytes(const MlpLayout& layout, size_t rows) {
  return (6 * rows * layout.activations() + 3 * layout.layer_weights()) * sizeof(float);
}

double MlpTile::forward(const Features& rows, const float* weights, float scale) {
  const std::vector<MlpLayout::Layer>& layers = layout_.layers();
  layout_.gather(rows, weights, values_[0].data());
  std::ranges::fill(std::span(values_[0]).subspan(rows.rows * layers[0].inputs), 0.0F);
  for (size_t l = 0; l < layers.size(); ++l) {
    const MlpLayout::Layer& layer = layers[l];
    float* out = values_[l + 1].data();
    copy_biases(weights + layer.biases(), layer.outputs, rows_, out);
    multiplier_->multiply(MatrixView::of(values_[l].data(), rows_, layer.inputs),
                          MatrixView::of(weights + layer.offset, layer.inputs, layer.outputs), out, true);
    if (l + 1 < layers.size()) rectify(out, rows_ * layer.outputs);
  }
  const Outputs margins{margins_.data(), rows_, layers.back().outputs};
  to_outputs(values_.back().data(), rows.rows, margins);
  if (!std::ranges::all_of(values_.back(), [](float margin) { return std::isfinite(margin); })) return INFINITY;
  const double loss = loss_.differentiate(rows, margins, nullptr);
  for (size_t r = 0; r < rows_; ++r) {
    for (size_t k = 0; k < margins.count; ++k)
      gradients_[r * margins.count + k] = r < rows.rows ? margins[k][r] * scale : 0;
  }
  return loss;
}

void MlpTile::backward(const float* weights, float* layer_gradients, bool adds, float* embedding_gradients) {
  for (size_t l = layout_.layers().size(); l-- > 0;) {
    const MlpLayout::Layer& layer = layout_.layers()[l];
    const MatrixView gradients = MatrixView::of(gradients_.data(), rows_, layer.outputs);
    multiplier_->multiply(MatrixView::of(values_[l].data(), rows_, layer.inputs).transposed(), gradients,
                          layer_gradients + layer.offset, adds);
    float* biases = layer_gradients + layer.biases();
    if (!adds) std::fill_n(biases, layer.outputs, 0.0F);
    for (size_t r = 0; r < rows_; ++r) {
      for (size_t k = 0; k < layer.outputs; ++k) biases[k] += gradients.data[r * layer.outputs + k];
    }
    const size_t fixed = l == 0 ? layout_.direct() : 0;  // The direct inputs need no gradient.
    if (fixed == layer.inputs) return;
    multiplier_->multiply(
        gradients,
        MatrixView::of(weights + layer.offset + fixed * layer.outputs, layer.inputs - fixed, layer.outputs)
            .transposed(),
        l == 0 ? embedding_gradients : earlier_gradients_.data(), false);
    if (l == 0) return;
    const float* values = values_[l].data();
    float* earlier = earlier_gradients_.data();
    for (size_t i = 0; i < rows_ * layer.inputs; ++i) earlier[i] = values[i] > 0 ? earlier[i] : 0;
    gradients_.swap(earlier_gradients_);
  }
}

}  // namespace headrace
