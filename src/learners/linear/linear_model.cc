#include "learners/linear/linear_model.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "learners/linear/linear_learner.h"
#include "learners/linear/linear_terms.h"
#include "model/weight_tables.h"

namespace headrace {
namespace {

class LinearScorer final : public Scorer {
 public:
  LinearScorer(LinearLayout layout, const float* weights) : layout_(std::move(layout)), weights_(weights) {}

  void score(const Features& rows, const Outputs& margins) override {
    for (size_t k = 0; k < margins.count; ++k) {
      for (const Term& term : layout_.terms())
        layout_.add_margins(kernels_, term, rows, weights_ + layout_.start(term, k), 1, margins[k]);
    }
  }

 private:
  const Kernels& kernels_ = vector_kernels();
  const LinearLayout layout_;
  const float* const weights_;
};

class LinearExplainer final : public Explainer {
 public:
  LinearExplainer(LinearLayout layout, std::span<const float> weights, const Transforms& transforms)
      : layout_(std::move(layout)), weights_(weights), sources_(transforms) {}

  void explain(const Features& rows, size_t output, const Outputs& contributions) override {
    add_linear_contributions(layout_, weights_, sources_, rows, output, contributions);
  }

 private:
  const LinearLayout layout_;
  const std::span<const float> weights_;
  const FeatureSources sources_;
};

}  // namespace

LinearModel::LinearModel(ModelSpec spec, std::vector<float> weights, std::vector<uint8_t> optimizer_state)
    : Model(linear_learner().model, std::move(spec)),
      weights_(std::move(weights)),
      optimizer_state_(std::move(optimizer_state)) {}

std::unique_ptr<Model> LinearModel::load(ModelSpec spec, const Parts& parts) {
  const size_t size = LinearLayout(spec.transforms.shape(), spec.target.outputs()).size();
  std::vector<float> weights = parts.array<float>("weights");
  check_parameter_shapes(weights.size() == size);
  return std::make_unique<LinearModel>(std::move(spec), std::move(weights), load_optimizer_state(parts, size));
}

void LinearModel::save(Parts& parts) const {
  parts.add_array("weights", weights_);
  parts.add_array(kOptimizerStatePart, optimizer_state_);
}

std::unique_ptr<Scorer> LinearModel::make_scorer() const {
  return std::make_unique<LinearScorer>(layout(), weights_.data());
}

std::unique_ptr<Explainer> LinearModel::make_explainer() const {
  return std::make_unique<LinearExplainer>(layout(), weights_, transforms);
}

Coefficients LinearModel::coefficients() const { return linear_coefficients(*this, layout(), weights_); }

std::string LinearModel::size_text() const { return plural(weights_.size(), "weight"); }

onnx::Tensor LinearModel::add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const {
  return linear_margins(graph, layout(), weights_, features, onnx::Type::kFloat);
}

onnx::Tensor linear_margins(onnx::Graph& graph, const LinearLayout& places, std::span<const float> weights,
                            const onnx::Features& features, onnx::Type sum_type) {
  // Makes a matrix of `size` weights from `first` on, with a column for each output.
  const auto weights_at = [&](size_t first, size_t size) {
    return graph.matrix_of_columns(weights.subspan(first), size, places.outputs(), places.size() / places.outputs());
  };
  const auto as = [&](onnx::Type type, const onnx::Tensor& value) {
    return sum_type == onnx::Type::kFloat ? value : graph.cast(value, type);
  };
  std::vector<onnx::Tensor> terms{as(sum_type, weights_at(0, 1))};
  if (!features.dense.empty())
    terms.push_back(graph.node(
        "MatMul", {as(sum_type, graph.concat(features.dense)), as(sum_type, weights_at(1, features.dense.size()))}));
  for (const Term& term : places.terms()) {
    if (term.kind == Term::Kind::kTable)
      terms.push_back(as(sum_type, graph.look_up(weights_at(term.offset, term.size), features.slots[term.index])));
  }
  return as(onnx::Type::kFloat, graph.node("Sum", terms));
}

void LinearModel::shift_margins(std::span<const float> shifts) {
  const LinearLayout places = layout();
  const Term& bias = places.terms().front();
  for (size_t k = 0; k < shifts.size(); ++k) weights_[places.start(bias, k)] += shifts[k];
}

void LinearModel::damp_update(const Model& earlier, double new_share) {
  const auto& start = dynamic_cast<const LinearModel&>(earlier);
  damp_weights(start.weights_, start.optimizer_state_, optimizer_state_, new_share, 1, weights_);
}

void LinearModel::grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) {
  const LinearLayout old_layout(old_shape, target.outputs());
  std::vector<size_t> starts;
  for (size_t k = 0; k < old_layout.outputs(); ++k) {
    for (const Term& term : old_layout.terms()) {
      if (term.kind == Term::Kind::kTable) starts.push_back(old_layout.start(term, k));
    }
  }
  weights_ = with_grown_tables(weights_, starts, 1, old_shape, parents);
  optimizer_state_ = with_grown_tables(optimizer_state_, starts, 1, old_shape, parents);
}

}  // namespace headrace
