#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace {

/// Finds the nearest of some points exactly, with a k-d tree. Thread-safe.
class NeighbourIndex {
 public:
  /// A squared distance and a point's number. At a tie, the lower number is nearer.
  using Neighbour = std::pair<double, uint32_t>;
  static constexpr uint32_t kNone = UINT32_MAX;

  /// `points` has each one's `columns` numbers in turn.
  NeighbourIndex(std::span<const double> points, size_t columns);

  /// Replaces `found` with the `count` nearest, in rising order. There must be as many beside the point `excluded`.
  void find(std::span<const double> query, size_t count, uint32_t excluded, std::vector<Neighbour>& found) const;

 private:
  static constexpr size_t kLeafPoints = 32;

  /// A branch's lower half follows it.
  struct Node {
    uint32_t upper = 0;  ///< 0 in a leaf.
    uint32_t place = 0;  ///< The column that it splits, or the leaf's number.
    double highest_below = 0;
    double lowest_above = 0;
  };
  struct Search;

  void build(std::span<const double> points, std::span<uint32_t> members);

  size_t columns_;
  std::vector<Node> nodes_;
  std::vector<uint32_t> members_;  ///< kLeafPoints for each leaf.
  std::vector<double> cells_;      ///< Each leaf's, column after column.
};

}  // namespace headrace
