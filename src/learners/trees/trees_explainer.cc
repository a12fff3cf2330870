#include "learners/trees/trees_explainer.h"
#include <numeric>
#include "learners/linear/linear_terms.h"
#include "learners/trees/tree_shap.h"

namespace headrace::trees {
namespace {

static_assert(Explainer::kMaxRows <= kShapRows);

/// The players are the features of `Inputs::feature_of`.
size_t player_count(const Inputs& inputs) { return inputs.first_margin() + inputs.plan().crosses.size() + 1; }

std::vector<uint32_t> players_of(const Inputs& inputs) {
  std::vector<uint32_t> players;
  for (size_t input = 0; input < inputs.width(); ++input)
    players.push_back(static_cast<uint32_t>(inputs.feature_of(input)));
  return players;
}

class TreesExplainer final : public Explainer {
 public:
  explicit TreesExplainer(const TreesModel& model)
      : model_(model),
        inputs_(model.inputs()),
        columns_(model.columns_of_features()),
        linear_sources_(model.transforms),
        shap_(model.forest(), players_of(inputs_), player_count(inputs_)),
        extended_(inputs_.linear().shape(), kShapRows, 0),
        input_cells_(kShapRows * inputs_.width()) {
    // The linear start's crosses get columns of their own, after those of the model's inputs.
    for (size_t c = 0; c < inputs_.plan().crosses.size(); ++c)
      linear_sources_.tables.push_back(static_cast<uint32_t>(model.transforms.inputs.size() + c));
  }

  void explain(const Features& rows, size_t output, const Outputs& contributions) override {
    const Forest& forest = model_.forest();
    const Outputs values{input_cells_.data(), kShapRows, inputs_.width()};
    inputs_.write_all(model_.tables(), rows, extended_.view(rows.rows), values);
    player_cells_.assign(kShapRows * player_count(inputs_), 0);
    const Outputs players{player_cells_.data(), kShapRows, player_count(inputs_)};
    double base = forest.base[output];
    for (size_t tree = output; tree < forest.roots.size(); tree += forest.base.size())
      base += shap_.add_tree(tree, values, rows.rows, players);
    std::fill_n(contributions[contributions.count - 1], rows.rows, static_cast<float>(base));
    if (inputs_.plan().has_linear_start) add_linear_start(rows.rows, output, players[players.count - 1], contributions);
    for (size_t player = 0; player < columns_.size(); ++player)
      divide(players[player], rows.rows, columns_[player], contributions);
  }

 private:
  static void divide(const float* values, size_t rows, std::span<const uint32_t> columns,
                     const Outputs& contributions) {
    for (const uint32_t column : columns) {
      for (size_t r = 0; r < rows; ++r) contributions[column][r] += values[r] / static_cast<float>(columns.size());
    }
  }

  /// `from_splits` is the Shapley value of the margins that the trees split on.
  void add_linear_start(size_t rows, size_t output, const float* from_splits, const Outputs& contributions) {
    const size_t inputs = contributions.count - 1;
    const size_t crosses = inputs_.plan().crosses.size();
    linear_cells_.assign(rows * (inputs + crosses + 1), 0);
    const Outputs terms{linear_cells_.data(), rows, inputs + crosses + 1};
    add_linear_contributions(inputs_.linear(), model_.tables().weights, linear_sources_, extended_.view(rows), output,
                             terms);
    for (size_t c = 0; c < crosses; ++c) divide(terms[inputs + c], rows, columns_[inputs_.first_margin() + c], terms);
    for (size_t r = 0; r < rows; ++r) {
      float sum_of_sizes = 0;
      for (size_t i = 0; i < inputs; ++i) sum_of_sizes += std::abs(terms[i][r]);
      const float factor = sum_of_sizes > 0 ? from_splits[r] / sum_of_sizes : 0;
      for (size_t i = 0; i < inputs; ++i) contributions[i][r] += terms[i][r] + factor * std::abs(terms[i][r]);
      contributions[inputs][r] += terms[terms.count - 1][r];
    }
  }

  const TreesModel& model_;
  const Inputs& inputs_;
  const std::vector<std::vector<uint32_t>> columns_;
  FeatureSources linear_sources_;
  TreeShap shap_;
  const FeatureBuffer extended_;
  std::vector<float> input_cells_;
  std::vector<float> player_cells_;
  std::vector<float> linear_cells_;
};

}  // namespace

std::unique_ptr<Explainer> make_trees_explainer(const TreesModel& model) {
  return std::make_unique<TreesExplainer>(model);
}

uint64_t trees_explainer_bytes(const TreesModel& model) {
  const Inputs& inputs = model.inputs();
  const size_t columns = inputs.width() + 2 * player_count(inputs) + model.transforms.inputs.size();
  return (kShapRows + kGranule) * columns * sizeof(float) +
         FeatureBuffer::bytes(inputs.linear().shape(), kShapRows, 0) +
         TreeShap::bytes(model.forest(), player_count(inputs));
}

}  // namespace headrace::trees
