#include "learners/mlp/mlp_layout.h"

#include <algorithm>
#include <array>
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

void drop_units(Dropout dropout, uint32_t first_cell, std::span<float> values) {
  for (uint32_t i = 0; i < values.size(); ++i) values[i] = dropout.apply(values[i], first_cell + i);
}

void to_outputs(const float* values, size_t rows, const Outputs& margins) {
  for (size_t k = 0; k < margins.count; ++k) {
    for (size_t r = 0; r < rows; ++r) margins[k][r] = values[r * margins.count + k];
  }
}

std::vector<DenseInput> plan_dense_inputs(const FeatureShape& shape, uint32_t pieces) {
  // The features are standardised. A few values far beyond this would swamp a network's steps.
  constexpr float kLimit = 8;
  const float limit = pieces > 0 ? kLimit : INFINITY;
  std::vector<DenseInput> inputs;
  for (uint32_t c = 0; c < shape.dense; ++c) inputs.push_back({c, -limit, limit});
  // The knots go from -4 to 4, and are closest near 0, where most values are.
  const auto knot = [&](uint32_t index) {
    const float place = 2 * static_cast<float>(index) / static_cast<float>(pieces) - 1;
    return 4 * place / (3 - 2 * std::abs(place));
  };
  for (const uint32_t c : shape.spread_numbers) {
    for (uint32_t p = 0; p < pieces; ++p) inputs.push_back({c, knot(p), knot(p + 1)});
  }
  return inputs;
}

}  // namespace

MlpLayout::MlpLayout(FeatureShape shape, size_t outputs, const MlpArchitecture& architecture)
    : shape_(std::move(shape)),
      embedding_(architecture.embedding),
      dense_inputs_(plan_dense_inputs(shape_, architecture.pieces)) {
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
  // A few rows at a time stay in the CPU's cache while their inputs are written one by one.
  constexpr size_t kRunRows = 16;
  for (size_t first = 0; first < rows.rows; first += kRunRows) {
    const size_t count = std::min(kRunRows, rows.rows - first);
    for (size_t i = 0; i < dense_inputs_.size(); ++i) {
      const DenseInput input = dense_inputs_[i];
      const float* values = rows.dense_column(input.feature) + first;
      std::array<float, kRunRows> run;
      for (size_t r = 0; r < count; ++r) run[r] = input.of(values[r]);
      for (size_t r = 0; r < count; ++r) inputs[(first + r) * width + i] = run[r];
    }
  }
  for (size_t s = 0, first = dense_inputs_.size(); s < shape_.sparse.size(); ++s) {
    if (shape_.sparse[s] > kMaxDirectSlots) continue;
    rows.spread_sparse(s, shape_.sparse[s], inputs + first, width);
    first += shape_.sparse[s];
  }
  for (size_t t = 0; t < tables_.size(); ++t) {
    const float* table = weights + tables_[t].offset;
    float* out = inputs + direct_ + t * embedding_;
    if (t < shape_.tables.size()) {
      const size_t next = std::min(t + 1, shape_.tables.size() - 1);
      const float* next_table = weights + tables_[next].offset;
      const uint32_t* slots = rows.slot_column(t);
      const uint32_t* next_slots = rows.slot_column(next);
      with_embedding_size(embedding_, [=, count = rows.rows](auto size) {
        for (size_t r = 0; r < count; ++r) {
          __builtin_prefetch(next_table + next_slots[r] * size, 0, 2);
          std::memcpy(out + r * width, table + slots[r] * size, size * sizeof(float));
        }
      });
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

MlpTile::MlpTile(const MlpLayout& layout, const Loss& loss, size_t rows, Precision precision)
    : layout_(layout),
      loss_(loss),
      rows_(rows),
      multiplier_(precision),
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

double MlpTile::forward(const Features& rows, const float* weights, float scale, Dropout dropout, size_t first_row) {
  dropout_ = dropout;
  const std::vector<MlpLayout::Layer>& layers = layout_.layers();
  layout_.gather(rows, weights, values_[0].data());
  std::ranges::fill(std::span(values_[0]).subspan(rows.rows * layers[0].inputs), 0.0F);
  for (size_t l = 0; l < layers.size(); ++l) {
    const MlpLayout::Layer& layer = layers[l];
    float* out = values_[l + 1].data();
    copy_biases(weights + layer.biases(), layer.outputs, rows_, out);
    multiplier_.add_product(MatrixView::of(values_[l].data(), rows_, layer.inputs),
                            MatrixView::of(weights + layer.offset, layer.inputs, layer.outputs), out);
    if (l + 1 == layers.size()) break;
    rectify(out, rows_ * layer.outputs);
    if (dropout.share > 0)
      drop_units(dropout.for_layer(l), static_cast<uint32_t>(first_row * layer.outputs), {out, rows_ * layer.outputs});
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
  if (!adds) std::fill_n(layer_gradients, layout_.layer_weights(), 0.0F);
  for (size_t l = layout_.layers().size(); l-- > 0;) {
    const MlpLayout::Layer& layer = layout_.layers()[l];
    const MatrixView gradients = MatrixView::of(gradients_.data(), rows_, layer.outputs);
    multiplier_.add_product(MatrixView::of(values_[l].data(), rows_, layer.inputs).transposed(), gradients,
                            layer_gradients + layer.offset);
    float* biases = layer_gradients + layer.biases();

    for (size_t r = 0; r < rows_; ++r) {
      for (size_t k = 0; k < layer.outputs; ++k) biases[k] += gradients.data[r * layer.outputs + k];
    }
    const size_t fixed = l == 0 ? layout_.direct() : 0;  // The direct inputs need no gradient.
    if (fixed == layer.inputs) return;
    const size_t learned = layer.inputs - fixed;
    float* earlier = l == 0 ? embedding_gradients : earlier_gradients_.data();
    std::fill_n(earlier, rows_ * learned, 0.0F);
    multiplier_.add_product(
        gradients, MatrixView::of(weights + layer.offset + fixed * layer.outputs, learned, layer.outputs).transposed(),
        earlier);
    if (l == 0) return;
    const float* values = values_[l].data();

    const float gain = dropout_.gain();
    for (size_t i = 0; i < rows_ * layer.inputs; ++i) earlier[i] = earlier[i] * (values[i] > 0 ? gain : 0);
    gradients_.swap(earlier_gradients_);
  }
}

}  // namespace headrace
