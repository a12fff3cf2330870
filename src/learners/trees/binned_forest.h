// Trees in the form that the vector kernels apply to bins.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/bins.h"

namespace headrace::trees {

/// Finds the rows that reach some leaves of a tree.
class Route {
 public:
  static constexpr size_t kMaxLeaves = kNoNode;

  /// The rows of `leaves[i]`, which is an index into the forest's nodes, end at node i. All others end at kNoNode.
  Route(const Forest& forest, size_t tree, std::span<const uint32_t> leaves, const Bins& bins);

  /// `rows` must be whole tiles.
  void follow(const uint8_t* bins, size_t stride, size_t rows, uint8_t* nodes) const {
    vector_kernels().tree.route({splits_, sets_.data(), root_}, bins, stride, rows, nodes);
  }

 private:
  std::vector<BinSplit> splits_;
  std::vector<BinSet> sets_;
  uint8_t root_;
};

/// Some leaves of a tree. A tree with more leaves than a route can tell apart is a sum of several pieces.
struct TreePiece {
  size_t tree;
  std::vector<uint32_t> leaves;  ///< Indices into the forest's nodes.
  std::vector<float> values;     ///< For each node at which the route may end.
  Route route;
};

void add_pieces(const Forest& forest, size_t tree, const Bins& bins, std::vector<TreePiece>& pieces);

/// A forest's trees from some tree on.
class BinnedForest {
 public:
  explicit BinnedForest(size_t first_tree = 0) : first_tree_(first_tree) {}

  /// Adds the trees that the forest has gained.
  void update(const Forest& forest, const Bins& bins);
  [[nodiscard]] size_t end_tree() const { return first_tree_ + first_pieces_.size() - 1; }

  /// Adds the leaves of the trees from `first_tree` on to the margins, which must have room for whole tiles.
  void add_to(const Outputs& margins, size_t first_tree, const uint8_t* bins, size_t stride, size_t rows) const;

 private:
  size_t first_tree_;
  std::vector<TreePiece> pieces_;
  std::vector<size_t> first_pieces_{0};
};

constexpr size_t whole_tiles(size_t rows) { return (rows + kTileRows - 1) / kTileRows * kTileRows; }

}  // namespace headrace::trees
