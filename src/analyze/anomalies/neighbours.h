// Exact nearest-neighbour search, for the local outlier factor.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace {

/// A k-d tree over a fixed set of points. Searches are thread-safe.
class NeighbourIndex {
 public:
  /// A squared distance and a point's index. Ties in distance go to the lower index.
  using Neighbour = std::pair<double, uint32_t>;
  static constexpr uint32_t kNone = UINT32_MAX;

  /// `points` is a row-major matrix with `columns` columns.
  NeighbourIndex(std::span<const double> points, size_t columns);

  /// Replaces `found` with the `count` points nearest to `query`, nearest first. The index must have at least `count`
  /// points other than `excluded`.
  void find(std::span<const double> query, size_t count, uint32_t excluded, std::vector<Neighbour>& found) const;

 private:
  static constexpr size_t kLeafPoints = 32;

  /// A branch's lower child is the next node in `nodes_`.
  struct Node {
    uint32_t upper = 0;  ///< The index of the upper child, or 0 in a leaf.
    uint32_t place = 0;  ///< The column that a branch splits, or a leaf's index among the leaves.
    double highest_below = 0;
    double lowest_above = 0;
  };
  struct Search;

  void build(std::span<const double> points, std::span<uint32_t> members);

  size_t columns_;
  std::vector<Node> nodes_;
  std::vector<uint32_t> members_;  ///< kLeafPoints point indices for each leaf, padded with kNone.
  std::vector<double> cells_;      ///< The coordinates of each leaf's points, in column-major order.
};

}  // namespace headrace
