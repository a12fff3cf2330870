#include "learners/trees/trees_scorer.h"

#include <algorithm>

namespace headrace::trees {
namespace {

/// For fewer rows, walking takes less time than a whole tile does.
constexpr size_t kMinBinnedRows = 16;
/// The vector kernels visit every split, and a walk only a few.
constexpr size_t kMaxBinnedNodesPerTree = 2048;
/// The padding keeps a row's inputs in different sets of the CPU's cache.
constexpr size_t kInputStride = kTileRows + kGranule;

class ForestScorer final : public Scorer {
 public:
  ForestScorer(const Forest& forest, const Inputs& inputs, const InputTables& tables, const BinnedModel* binned)
      : forest_(forest),
        inputs_(inputs),
        tables_(tables),
        binned_(binned),
        extended_(inputs.linear().shape(), kTileRows, 0),
        values_(kInputStride * inputs.width()),
        bins_(binned != nullptr ? kTileRows * binned->bins.size() : 0),
        sums_(kTileRows * inputs.outputs()) {}

  void score(const Features& rows, const Outputs& margins) override {
    for (size_t first = 0; first < rows.rows; first += kTileRows)
      score_tile(rows.slice(first, std::min(kTileRows, rows.rows - first)), margins.from_row(first));
  }

 private:
  void score_tile(const Features& rows, const Outputs& margins) {
    const Outputs values{values_.data(), kInputStride, inputs_.width()};
    inputs_.write_all(tables_, rows, extended_.view(rows.rows), values);
    const Outputs sums{sums_.data(), kTileRows, margins.count};
    for (size_t k = 0; k < sums.count; ++k) {
      std::fill_n(sums[k], rows.rows, forest_.base[k]);
      if (inputs_.plan().has_linear_start)
        std::transform(sums[k], sums[k] + rows.rows, values[inputs_.first_margin() + k], sums[k], std::plus());
    }
    if (binned_ != nullptr && rows.rows >= kMinBinnedRows) {
      binned_->bins.write(values, rows.rows, bins_.data(), kTileRows);
      binned_->trees.add_to(sums, 0, bins_.data(), kTileRows, rows.rows);
    } else {
      forest_.walk(forest_.roots.size(), values, rows.rows, sums);
    }
    for (size_t k = 0; k < sums.count; ++k) std::copy_n(sums[k], rows.rows, margins[k]);
  }

  const Forest& forest_;
  const Inputs& inputs_;
  const InputTables& tables_;
  const BinnedModel* const binned_;
  const FeatureBuffer extended_;
  const Pages<float> values_;
  const Pages<uint8_t> bins_;
  const Pages<float> sums_;
};

}  // namespace

std::shared_ptr<const BinnedModel> BinnedModel::of(const Forest& forest, const Inputs& inputs) {
  if (forest.nodes.size() > kMaxBinnedNodesPerTree * forest.roots.size()) return nullptr;
  std::optional<Bins> bins = Bins::of_forest(forest, inputs.categories());
  if (!bins) return nullptr;
  BinnedForest trees;
  trees.update(forest, *bins);
  return std::make_shared<BinnedModel>(BinnedModel{std::move(*bins), std::move(trees)});
}

std::unique_ptr<Scorer> make_forest_scorer(const Forest& forest, const Inputs& inputs, const InputTables& tables,
                                           const BinnedModel* binned) {
  return std::make_unique<ForestScorer>(forest, inputs, tables, binned);
}

uint64_t forest_scorer_bytes(const Inputs& inputs, const BinnedModel* binned) {
  return (kInputStride * inputs.width() + kTileRows * inputs.outputs()) * sizeof(float) +
         (binned != nullptr ? kTileRows * binned->bins.size() : 0) +
         FeatureBuffer::bytes(inputs.linear().shape(), kTileRows, 0);
}

}  // namespace headrace::trees
