#include "learners/fm/fm_model.h"

#include "base/text.h"
#include "learners/fm/fm_learner.h"
#include "model/weight_tables.h"

namespace headrace {
namespace {

class FmScorer final : public Scorer {
 public:
  FmScorer(FmLayout layout, const float* weights)
      : layout_(std::move(layout)), weights_(weights), sums_(layout_.factors()) {}

  void score(const Features& rows, const Outputs& margins) override {
    for (size_t k = 0; k < margins.count; ++k) {
      for (size_t r = 0; r < rows.rows; ++r) margins[k][r] = layout_.margin(weights_, rows, r, k, sums_.data());
    }
  }

 private:
  const FmLayout layout_;
  const float* const weights_;
  std::vector<float> sums_;
};

/// A feature gets its own weight, and half of each pair that it is in. Those are its exact Shapley values, against a
/// row whose features are all zero.
class FmExplainer final : public Explainer {
 public:
  FmExplainer(FmLayout layout, const float* weights, const Transforms& transforms)
      : layout_(std::move(layout)), weights_(weights), sources_(transforms), sums_(layout_.factors()) {}

  void explain(const Features& rows, size_t output, const Outputs& contributions) override {
    std::fill_n(contributions[contributions.count - 1], rows.rows,
                weights_[layout_.bias_slot(output) * layout_.width()]);
    for (size_t r = 0; r < rows.rows; ++r) {
      std::ignore = layout_.margin(weights_, rows, r, output, sums_.data());
      for (const FmLayout::Field& field : layout_.fields()) {
        float& contribution = contributions[sources_.of(field.source)][r];
        rows.for_each_value(field.source, r, [&](size_t slot, float value) {
          const float* own = weights_ + (layout_.first_slot(field, output) + slot) * layout_.width();
          contribution += own[0] * value;
          for (size_t f = 0; f < sums_.size(); ++f)
            contribution += own[1 + f] * value * (sums_[f] - own[1 + f] * value) / 2;
        });
      }
    }
  }

 private:
  const FmLayout layout_;
  const float* const weights_;
  const FeatureSources sources_;
  std::vector<float> sums_;
};

}  // namespace

FmModel::FmModel(ModelSpec spec, uint32_t factors, std::vector<float> weights, std::vector<uint8_t> optimizer_state)
    : Model(fm_learner().model, std::move(spec)),
      factors_(factors),
      weights_(std::move(weights)),
      optimizer_state_(std::move(optimizer_state)) {}

std::unique_ptr<Model> FmModel::load(ModelSpec spec, const Parts& parts) {
  const auto factors = parts.value<uint32_t>("factors");
  check_parameter_shapes(factors > 0 && factors <= FmLayout::kMaxFactors && spec.transforms.crosses.empty());
  const FmLayout layout(spec.transforms.shape(), spec.target.outputs(), factors);
  std::vector<float> weights = parts.array<float>("weights");
  check_parameter_shapes(weights.size() == layout.size());
  return std::make_unique<FmModel>(std::move(spec), factors, std::move(weights),
                                   load_optimizer_state(parts, layout.slots()));
}

void FmModel::save(Parts& parts) const {
  parts.add_value("factors", factors_);
  parts.add_array("weights", weights_);
  parts.add_array(kOptimizerStatePart, optimizer_state_);
}

std::unique_ptr<Scorer> FmModel::make_scorer() const { return std::make_unique<FmScorer>(layout(), weights_.data()); }

std::unique_ptr<Explainer> FmModel::make_explainer() const {
  return std::make_unique<FmExplainer>(layout(), weights_.data(), transforms);
}

std::string FmModel::size_text() const {
  return formatted("{}, {}", plural(weights_.size(), "weight"), plural(factors_, "factor"));
}

onnx::Tensor FmModel::add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const {
  std::vector<onnx::Tensor> margins;
  for (size_t k = 0; k < target.outputs(); ++k) margins.push_back(onnx_margin(graph, features, k));
  return graph.concat(margins);
}

// The sum over all pairs is half the square of the sum, less the sum of the squares.
onnx::Tensor FmModel::onnx_margin(onnx::Graph& graph, const onnx::Features& features, size_t output) const {
  const FmLayout places = layout();
  const size_t width = places.width();
  const auto slots_at = [&](size_t first, size_t count) {
    return graph.matrix(std::span(weights_).subspan(first * width), count, width);
  };
  const auto square = [&](const onnx::Tensor& x) { return graph.node("Mul", {x, x}); };
  std::vector<onnx::Tensor> terms{slots_at(places.bias_slot(output), 1)};
  for (const FmLayout::Field& field : places.fields()) {
    const onnx::Tensor table = slots_at(places.first_slot(field, output), field.slots);
    const uint32_t index = field.source.index;
    terms.push_back(field.source.kind == CellKind::kNumber ? graph.node("Mul", {features.dense[index], table})
                                                           : graph.look_up(table, features.slots[index]));
  }
  std::vector<onnx::Tensor> squares;
  std::ranges::transform(terms, std::back_inserter(squares), square);
  const onnx::Tensor sums = graph.node("Sum", terms);
  const onnx::Tensor twice_the_pairs = graph.node("Sub", {square(sums), graph.node("Sum", squares)});

  std::vector<float> picks_the_weight(width, 0);
  std::vector<float> halves_the_factors(width, 0.5F);
  picks_the_weight[0] = 1;
  halves_the_factors[0] = 0;
  return graph.node("Add", {graph.node("MatMul", {sums, graph.matrix(picks_the_weight, width, 1)}),
                            graph.node("MatMul", {twice_the_pairs, graph.matrix(halves_the_factors, width, 1)})});
}

void FmModel::shift_margins(std::span<const float> shifts) {
  const FmLayout places = layout();
  for (size_t k = 0; k < shifts.size(); ++k) weights_[places.bias_slot(k) * places.width()] += shifts[k];
}

void FmModel::grow_tables(const FeatureShape& old_shape, const std::vector<ParentSlots>& parents) {
  const FmLayout old_layout(old_shape, target.outputs(), factors_);
  std::vector<size_t> slot_starts;
  std::vector<size_t> weight_starts;
  for (size_t k = 0; k < old_layout.outputs(); ++k) {
    for (const FmLayout::Field& field : old_layout.fields()) {
      if (field.source.kind != CellKind::kCategory) continue;
      slot_starts.push_back(old_layout.first_slot(field, k));
      weight_starts.push_back(slot_starts.back() * old_layout.width());
    }
  }
  weights_ = with_grown_tables(weights_, weight_starts, old_layout.width(), old_shape, parents);
  optimizer_state_ = with_grown_tables(optimizer_state_, slot_starts, 1, old_shape, parents);
}

}  // namespace headrace
