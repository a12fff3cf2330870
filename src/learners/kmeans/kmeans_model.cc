#include "learners/kmeans/kmeans_model.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "learners/kmeans/centres.h"
#include "learners/kmeans/kmeans_learner.h"
#include "model/weight_tables.h"

namespace headrace {
namespace {

class KmeansScorer final : public Scorer {
 public:
  KmeansScorer(std::span<const float> centres, size_t columns) : centres_(vector_kernels(), centres, columns) {}

  void score(const Features& rows, const Outputs& outputs) override {
    std::array<uint32_t, kMaxBlockRows> nearest;
    centres_.assign(rows, nearest.data(), outputs[1]);
    std::copy_n(nearest.begin(), rows.rows, outputs[0]);
  }

 private:
  const Centres centres_;
};

}  // namespace

KmeansModel::KmeansModel(ModelSpec spec, std::vector<float> centres, std::vector<uint8_t> optimizer_state)
    : Model(kmeans_learner().model, std::move(spec)),
      centres_(std::move(centres)),
      optimizer_state_(std::move(optimizer_state)) {}

std::unique_ptr<Model> KmeansModel::load(ModelSpec spec, const Parts& parts) {
  const size_t columns = spec.transforms.numbers.size();
  std::vector<float> centres = parts.array<float>("centres");
  check_parameter_shapes(columns > 0 && !centres.empty() && centres.size() % columns == 0);
  const size_t clusters = centres.size() / columns;
  check_parameter_shapes(clusters <= kMaxClusters);
  return std::make_unique<KmeansModel>(std::move(spec), std::move(centres), load_optimizer_state(parts, clusters));
}

void KmeansModel::save(Parts& parts) const {
  parts.add_array("centres", centres_);
  parts.add_array(kOptimizerStatePart, optimizer_state_);
}

std::unique_ptr<Scorer> KmeansModel::make_scorer() const { return std::make_unique<KmeansScorer>(centres_, columns()); }

uint64_t KmeansModel::scorer_bytes() const { return Centres::scratch_bytes(dimensions()); }

std::string KmeansModel::size_text() const { return plural(dimensions(), "cluster"); }

std::vector<Metrics> KmeansModel::vectors() const {
  std::vector<Metrics> centres(dimensions());
  for (size_t i = 0; i < centres_.size(); ++i) {
    const NumberFeature& feature = transforms.numbers[i % columns()];
    const double value = feature.scale.origin + double{centres_[i]} / feature.scale.unit;
    centres[i / columns()].emplace_back(transforms.inputs[feature.input].name, value);
  }
  return centres;
}

onnx::Tensor KmeansModel::add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const {
  const onnx::Tensor points = graph.node("Unsqueeze", {graph.concat(features.dense), graph.integers({1})});
  const onnx::Tensor gaps = graph.node("Sub", {points, graph.matrix(centres_, dimensions(), columns())});
  return graph.node("ReduceSumSquare", {gaps}, {{"axes", std::vector<int64_t>{2}}, {"keepdims", int64_t{0}}});
}

}  // namespace headrace
