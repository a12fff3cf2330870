#include "learners/trees/trees_model.h"
#include "base/text.h"
#include "learners/trees/trees_learner.h"

namespace headrace {
namespace {

class TreesScorer final : public Scorer {
 public:
  /// It takes this many rows at a time, which stay in the CPU's cache.
  static constexpr size_t kRows = 128;

  TreesScorer(const FeatureShape& shape, const Forest& forest)
      : inputs_(shape), forest_(forest), values_(kRows * inputs_.width()) {}

  void score(const Features& rows, const Outputs& margins) override {
    for (size_t first = 0; first < rows.rows; first += kRows) {
      const size_t count = std::min(kRows, rows.rows - first);
      inputs_.fill(rows.slice(first, count), values_.data());
      forest_.predict(values_.data(), inputs_.width(), count, margins.from_row(first));
    }
  }

 private:
  const TreeInputs inputs_;
  const Forest& forest_;
  std::vector<float> values_;
};

}  // namespace

TreesModel::TreesModel(ModelSpec spec, Forest forest)
    : Model(trees_learner().model, std::move(spec)), forest_(std::move(forest)) {}

std::unique_ptr<Model> TreesModel::load(ModelSpec spec, const Parts& parts) {
  const auto fits_a_float = [](size_t count) { return count < 1U << 24; };
  const FeatureShape shape = spec.transforms.shape();
  const TreeInputs inputs(shape);
  check_parameter_shapes(shape.crosses.empty() && fits_a_float(inputs.width()) &&
                         std::ranges::all_of(shape.tables, fits_a_float));
  auto forest = parts.value<Forest>("forest");
  forest.validate(inputs, spec.target.outputs());
  return std::make_unique<TreesModel>(std::move(spec), std::move(forest));
}

void TreesModel::save(Parts& parts) const { parts.add_value("forest", forest_); }

std::unique_ptr<Scorer> TreesModel::make_scorer() const {
  return std::make_unique<TreesScorer>(transforms.shape(), forest_);
}

uint64_t TreesModel::scorer_bytes() const {
  return TreesScorer::kRows * TreeInputs(transforms.shape()).width() * sizeof(float);
}

std::string TreesModel::size_text() const {
  return formatted("{}, {}", plural(forest_.rounds(), "round"), plural(forest_.nodes.size(), "node"));
}

std::vector<double> TreesModel::importance() const {
  std::vector<uint32_t> sources;
  for (const NumberFeature& feature : transforms.numbers) sources.push_back(feature.input);
  for (const CategoryFeature& feature : transforms.categories) sources.push_back(feature.input);
  for (const SparseFeature& feature : transforms.sparse) sources.insert(sources.end(), feature.slots, feature.input);
  std::vector<double> sums(transforms.inputs.size());
  for (const TreeNode& node : forest_.nodes) {
    if (!node.is_leaf()) sums[sources[node.input]] += node.gain;
  }
  return sums;
}

void TreesModel::shift_margins(std::span<const float> shifts) {
  for (size_t k = 0; k < shifts.size(); ++k) forest_.base[k] += shifts[k];
}

}  // namespace headrace
