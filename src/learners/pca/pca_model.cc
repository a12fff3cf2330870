#include "learners/pca/pca_model.h"

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "kernels/kernels.h"
#include "learners/pca/pca_learner.h"

namespace headrace {
namespace {

class PcaScorer final : public Scorer {
 public:
  explicit PcaScorer(const MatrixView& components) : components_(components) {}

  void score(const Features& rows, const Outputs& outputs) override {
    const MatrixView points{rows.dense, components_.columns, rows.rows, rows.stride, 1};
    vector_kernels().multiply(components_, points, outputs.data, outputs.stride);
  }

 private:
  const MatrixView components_;
};

}  // namespace

PcaModel::PcaModel(ModelSpec spec, std::vector<float> components)
    : Model(pca_learner().model, std::move(spec)), components_(std::move(components)) {}

std::unique_ptr<Model> PcaModel::load(ModelSpec spec, const Parts& parts) {
  const size_t columns = spec.transforms.numbers.size();
  std::vector<float> components = parts.array<float>("components");
  check_parameter_shapes(!components.empty() && components.size() <= columns * columns &&
                         components.size() % columns == 0);
  return std::make_unique<PcaModel>(std::move(spec), std::move(components));
}

void PcaModel::save(Parts& parts) const { parts.add_array("components", components_); }

std::unique_ptr<Scorer> PcaModel::make_scorer() const {
  return std::make_unique<PcaScorer>(MatrixView::of(components_.data(), dimensions(), columns()));
}

std::string PcaModel::size_text() const { return plural(dimensions(), "component"); }

std::vector<Metrics> PcaModel::vectors() const {
  std::vector<Metrics> loadings(dimensions());
  for (size_t i = 0; i < components_.size(); ++i)
    loadings[i / columns()].emplace_back(transforms.inputs[transforms.numbers[i % columns()].input].name,
                                         components_[i]);
  return loadings;
}

onnx::Tensor PcaModel::add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const {
  return graph.node("MatMul", {graph.concat(features.dense),
                               graph.matrix_of_columns(components_, columns(), dimensions(), columns())});
}

}  // namespace headrace
