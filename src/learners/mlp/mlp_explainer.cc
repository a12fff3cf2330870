#include "learners/mlp/mlp_explainer.h"

namespace headrace {
namespace {

/// Returns the model's inputs that each input of the first layer comes from. The two differ only for a cross.
std::vector<std::array<uint32_t, 2>> first_layer_sources(const MlpLayout& layout, const FeatureSources& sources) {
  const FeatureShape& shape = layout.shape();
  std::vector<std::array<uint32_t, 2>> result;
  const auto add = [&](size_t count, uint32_t input) { result.insert(result.end(), count, {input, input}); };
  for (const DenseInput& input : layout.dense_inputs()) add(1, sources.dense[input.feature]);
  for (size_t s = 0; s < shape.sparse.size(); ++s) {
    if (shape.sparse[s] <= MlpLayout::kMaxDirectSlots) add(shape.sparse[s], sources.sparse[s]);
  }
  for (const uint32_t input : sources.tables) add(layout.embedding(), input);
  for (size_t s = 0; s < shape.sparse.size(); ++s) {
    if (shape.sparse[s] > MlpLayout::kMaxDirectSlots) add(layout.embedding(), sources.sparse[s]);
  }
  for (const Cross& cross : shape.crosses)
    result.insert(result.end(), layout.embedding(), {sources.of(cross.left), sources.of(cross.right)});
  return result;
}

class MlpExplainer final : public Explainer {
 public:
  MlpExplainer(const MlpLayout& layout, const float* weights, const Transforms& transforms)
      : layout_(layout), weights_(weights), sources_(first_layer_sources(layout, FeatureSources(transforms))) {
    for (const MlpLayout::Layer& layer : layout.layers()) {
      std::vector<float>& turned = transposed_.emplace_back(layer.inputs * layer.outputs);
      for (size_t i = 0; i < turned.size(); ++i)
        turned[i] = weights[layer.offset + i % layer.inputs * layer.outputs + i / layer.inputs];
    }
    inputs_.assign(sources_.size(), 0);
    forward(1);
    reference_ = sums_;
  }

  void explain(const Features& rows, size_t output, const Outputs& contributions) override {
    const std::vector<MlpLayout::Layer>& layers = layout_.layers();
    inputs_.resize(rows.rows * sources_.size());
    layout_.gather(rows, weights_, inputs_.data());
    forward(rows.rows);
    // The multipliers say how much the margin's difference from the reference owes to each unit's difference.
    multipliers_.assign(rows.rows * layers.back().outputs, 0);
    for (size_t r = 0; r < rows.rows; ++r) multipliers_[r * layers.back().outputs + output] = 1;
    for (size_t l = layers.size(); l-- > 0;) {
      const MlpLayout::Layer& layer = layers[l];
      scratch_.assign(rows.rows * layer.inputs, 0);
      vector_kernels().multiply(MatrixView::of(multipliers_.data(), rows.rows, layer.outputs),
                                MatrixView::of(transposed_[l].data(), layer.outputs, layer.inputs), scratch_.data(),
                                layer.inputs);
      multipliers_.swap(scratch_);
      if (l > 0) rescale(sums_[l - 1], reference_[l - 1]);
    }
    for (size_t r = 0; r < rows.rows; ++r) {
      for (size_t i = 0, cell = r * sources_.size(); i < sources_.size(); ++i, ++cell) {
        for (const uint32_t source : sources_[i]) contributions[source][r] += multipliers_[cell] * inputs_[cell] / 2;
      }
    }
    std::fill_n(contributions[contributions.count - 1], rows.rows, reference_.back()[output]);
  }

 private:
  void forward(size_t rows) {
    const std::vector<MlpLayout::Layer>& layers = layout_.layers();
    sums_.resize(layers.size());
    for (size_t l = 0; l < layers.size(); ++l) {
      const MlpLayout::Layer& layer = layers[l];
      sums_[l].resize(rows * layer.outputs);
      for (size_t r = 0; r < rows; ++r)
        std::copy_n(weights_ + layer.biases(), layer.outputs, &sums_[l][r * layer.outputs]);
      vector_kernels().multiply(MatrixView::of(l == 0 ? inputs_.data() : scratch_.data(), rows, layer.inputs),
                                MatrixView::of(weights_ + layer.offset, layer.inputs, layer.outputs), sums_[l].data(),
                                layer.outputs);
      scratch_.resize(sums_[l].size());
      std::ranges::transform(sums_[l], scratch_.begin(), [](float sum) { return std::max(sum, 0.0F); });
    }
  }

  /// Multiplies by the mean slope of ReLU between the reference's sums and the rows'.
  void rescale(std::span<const float> sums, std::span<const float> reference) {
    for (size_t first = 0; first < sums.size(); first += reference.size()) {
      for (size_t i = 0; i < reference.size(); ++i) {
        const float sum = sums[first + i];
        const float positive_part = std::max(sum, 0.0F) + std::max(reference[i], 0.0F);
        multipliers_[first + i] *= positive_part / std::max(std::abs(sum) + std::abs(reference[i]), 1e-30F);
      }
    }
  }

  const MlpLayout layout_;
  const float* const weights_;
  const std::vector<std::array<uint32_t, 2>> sources_;
  std::vector<std::vector<float>> transposed_;  ///< Each layer's matrix, with a row for each of its outputs.
  std::vector<float> inputs_;
  std::vector<std::vector<float>> sums_;  ///< Each layer's outputs before ReLU, row after row.
  std::vector<std::vector<float>> reference_;
  std::vector<float> multipliers_;
  std::vector<float> scratch_;
};

}  // namespace

std::unique_ptr<Explainer> make_mlp_explainer(const MlpLayout& layout, const float* weights,
                                              const Transforms& transforms) {
  return std::make_unique<MlpExplainer>(layout, weights, transforms);
}

uint64_t mlp_explainer_bytes(const MlpLayout& layout) {
  return (layout.layer_weights() + (3 * Explainer::kMaxRows + 3) * layout.activations()) * sizeof(float);
}

}  // namespace headrace
