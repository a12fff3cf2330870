#include "learners/mlp/mlp_model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <functional>
#include "base/text.h"
#include "learners/mlp/mlp_explainer.h"
#include "learners/mlp/mlp_learner.h"
#include "model/weight_tables.h"

namespace headrace {
namespace {

class MlpScorer final : public Scorer {
 public:
  /// Scoring this many rows at a time keeps their activations in the CPU's cache.
  static constexpr size_t kRows = 128;

  MlpScorer(MlpLayout layout, const float* weights)
      : layout_(std::move(layout)), weights_(weights), activations_(kRows * layout_.activations()) {}

  void score(const Features& rows, const Outputs& margins) override {
    for (size_t first = 0; first < rows.rows; first += kRows) {
      const Features run = rows.slice(first, std::min(kRows, rows.rows - first));
      layout_.predict(vector_kernels(), run, weights_, activations_.data(), margins.from_row(first));
    }
  }

 private:
  const MlpLayout layout_;
  const float* const weights_;
  std::vector<float> activations_;
};

/// Adds what `DenseInput::of` computes, for all inputs at once.
onnx::Tensor dense_inputs(onnx::Graph& graph, std::span<const DenseInput> inputs,
                          const std::vector<onnx::Tensor>& dense) {
  std::vector<int64_t> features;
  for (const DenseInput& input : inputs) features.push_back(input.feature);
  const auto row_of = [&](const auto& value_of) {
    std::vector<float> values;
    for (const DenseInput& input : inputs) values.push_back(std::invoke(value_of, input));
    return graph.matrix(values, 1, values.size());
  };
  onnx::Tensor values = graph.node("Gather", {graph.concat(dense), graph.integers(features)}, {{"axis", int64_t{1}}});
  values = graph.node("Max", {values, row_of(&DenseInput::low)});
  values = graph.node("Min", {values, row_of(&DenseInput::high)});
  return graph.node("Sub", {values, row_of([](const DenseInput& input) { return input.clipped(0); })});
}

}  // namespace

MlpModel::MlpModel(ModelSpec spec, MlpArchitecture architecture, std::vector<float> weights,
                   std::vector<uint8_t> optimizer_state)
    : Model(mlp_learner().model, std::move(spec)),
      architecture_(std::move(architecture)),
      weights_(std::move(weights)),
      optimizer_state_(std::move(optimizer_state)) {}

std::unique_ptr<Model> MlpModel::load(ModelSpec spec, const Parts& parts) {
  const auto architecture = parts.value<MlpArchitecture>("architecture");
  const auto is_width = [](uint32_t width) { return width > 0 && width <= MlpArchitecture::kMaxWidth; };
  check_parameter_shapes(is_width(architecture.embedding) && std::ranges::all_of(architecture.hidden, is_width));
  check_parameter_shapes(architecture.pieces <= MlpArchitecture::kMaxPieces && !architecture.hidden.empty() &&
                         architecture.hidden.size() <= MlpArchitecture::kMaxHiddenLayers);
  const MlpLayout layout(spec.transforms.shape(), spec.target.outputs(), architecture);
  std::vector<float> weights = parts.array<float>("weights");
  check_parameter_shapes(weights.size() == layout.size());
  return std::make_unique<MlpModel>(std::move(spec), architecture, std::move(weights),
                                    load_optimizer_state(parts, layout.slots()));
}

void MlpModel::save(Parts& parts) const {
  parts.add_value("architecture", architecture_);
  parts.add_array("weights", weights_);
  parts.add_array(kOptimizerStatePart, optimizer_state_);
}

std::unique_ptr<Scorer> MlpModel::make_scorer() const { return std::make_unique<MlpScorer>(layout(), weights_.data()); }

uint64_t MlpModel::scorer_bytes() const { return MlpScorer::kRows * layout().activations() * sizeof(float); }

std::unique_ptr<Explainer> MlpModel::make_explainer() const {
  return make_mlp_explainer(layout(), weights_.data(), transforms);
}

uint64_t MlpModel::explainer_bytes() const { return mlp_explainer_bytes(layout()); }

std::string MlpModel::hidden_widths(const char* separator) const {
  std::vector<std::string> widths;
  for (const uint32_t width : architecture_.hidden) widths.push_back(std::to_string(width));
  return join(widths, separator);
}

std::string MlpModel::size_text() const {
  return formatted("{}, hidden layers of {}", plural(weights_.size(), "weight"), hidden_widths(" and "));
}

std::map<std::string, std::string> MlpModel::size_params() const {
  return {{"embedding", std::to_string(architecture_.embedding)},
          {"hidden", hidden_widths(",")},
          {"pieces", std::to_string(architecture_.pieces)}};
}

onnx::Tensor MlpModel::add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const {
  const MlpLayout places = layout();
  const auto matrix_at = [&](size_t first, size_t rows, size_t columns) {
    return graph.matrix(std::span(weights_).subspan(first), rows, columns);
  };
  std::vector<onnx::Tensor> inputs = features.dense;
  if (architecture_.pieces > 0 && !inputs.empty())
    inputs = {dense_inputs(graph, places.dense_inputs(), features.dense)};
  for (size_t t = 0; t < features.slots.size(); ++t) {
    const MlpLayout::Table& table = places.tables()[t];
    inputs.push_back(graph.look_up(matrix_at(table.offset, table.slots, places.embedding()), features.slots[t]));
  }
  onnx::Tensor values = graph.concat(inputs);
  for (const MlpLayout::Layer& layer : places.layers()) {
    values = graph.node("Gemm", {values, matrix_at(layer.offset, layer.inputs, layer.outputs),
                                 matrix_at(layer.biases(), 1, layer.outputs)});
    if (&layer != &places.layers().back()) values = graph.node("Relu", {values});
  }
  return values;
}

void MlpModel::shift_margins(std::span<const float> shifts) {
  const size_t biases = layout().layers().back().biases();
  for (size_t k = 0; k < shifts.size(); ++k) weights_[biases + k] += shifts[k];
}

void MlpModel::damp_update(const Model& earlier, double new_share) {
  const auto& start = dynamic_cast<const MlpModel&>(earlier);
  const size_t layers = layout().layer_weights();
  const float kept = kept_share_of_move(new_share);
  for (size_t i = 0; i < layers; ++i) weights_[i] = std::lerp(start.weights_[i], weights_[i], kept);
  damp_weights(std::span(start.weights_).subspan(layers), start.optimizer_state_, optimizer_state_, new_share,
               architecture_.embedding, std::span(weights_).subspan(layers));
}

void MlpModel::grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) {
  const MlpLayout old_layout(old_shape, target.outputs(), architecture_);
  std::vector<size_t> weight_starts;
  std::vector<size_t> slot_starts;
  for (size_t t = 0; t < old_shape.tables.size(); ++t) {
    weight_starts.push_back(old_layout.tables()[t].offset);
    slot_starts.push_back(old_layout.first_slot(t));
  }
  weights_ = with_grown_tables(weights_, weight_starts, architecture_.embedding, old_shape, parents);
  optimizer_state_ = with_grown_tables(optimizer_state_, slot_starts, 1, old_shape, parents);
}

}  // namespace headrace
