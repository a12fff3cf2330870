#pragma once

#include <span>
#include <vector>
#include "kernels/kernels.h"
#include "learners/trees/forest.h"

namespace headrace::trees {

/// Computes the Shapley values of a forest, where a feature that is left out is averaged over by the nodes' covers.
/// That is path-dependent TreeSHAP (Lundberg et al., 2018).
///
/// A leaf gives feature i its value times (o_i - z_i) times the integral, over t from 0 to 1, of the product of
/// z_j + t * (o_j - z_j) over the other features on its path. Here z is the share of the cover that meets the path's
/// conditions on a feature, and o is 1 if the row does. Gauss-Legendre quadrature gives that integral exactly. So one
/// walk over a tree carries the products down and their sums up, in the same steps for every row.
class TreeShap {
 public:
  /// `players` gives the feature that each of the forest's inputs counts as. The forest must outlive this.
  TreeShap(const Forest& forest, std::vector<uint32_t> players, size_t player_count);
  [[nodiscard]] static uint64_t bytes(const Forest& forest, size_t player_count);

  /// Adds one tree's values to a column for each player, for at most kShapRows rows. Returns the tree's mean. All
  /// columns must have room for kShapRows rows.
  double add_tree(size_t tree, const Outputs& inputs, size_t rows, const Outputs& values);

 private:
  /// What the path so far asks of one player.
  struct Conditions {
    double share = 1;            ///< The share of the cover that meets them.
    const float* met = nullptr;  ///< For each row, 1 or 0.
  };
  struct Quadrature {
    std::vector<double> places;
    std::vector<double> weights;
  };

  /// Replaces the products in `cells` with the sums over the node's leaves. Returns the node's mean.
  double visit(uint32_t index, size_t depth, float* cells);
  void route(const Node& node);

  const TreeKernels& kernels_ = vector_kernels().tree;
  const Forest& forest_;
  const std::vector<uint32_t> players_;
  std::vector<uint32_t> point_counts_;   ///< For each tree.
  std::vector<Quadrature> quadratures_;  ///< By the number of points.
  size_t level_cells_ = 0;
  std::vector<float> cells_;              ///< For each depth, both children's products and conditions.
  std::vector<ShapSplit::Point> points_;  ///< For each depth.
  std::vector<float> ones_ = std::vector<float>(kShapRows, 1);
  std::vector<float> goes_right_ = std::vector<float>(kShapRows);
  std::vector<Conditions> conditions_;

  // The current call.
  const Quadrature* quadrature_ = nullptr;
  Outputs inputs_;
  Outputs values_;
  size_t rows_ = 0;
};

}  // namespace headrace::trees
