#include "analyze/anomalies/neighbours.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace headrace {

struct NeighbourIndex::Search {
  const NeighbourIndex& index;
  std::span<const double> query;
  size_t count;
  uint32_t excluded;
  std::vector<Neighbour>& found;
  /// For each column, the squared distance from the query to the current node's box.
  std::vector<double> gaps = std::vector<double>(query.size());
  Neighbour farthest{INFINITY, kNone};

  /// `min_square` is a lower bound on the squared distance from the query to the points under the node.
  void descend(size_t number, double min_square) {
    const Node& node = index.nodes_[number];
    if (node.upper == 0) {
      scan(node.place);
      return;
    }
    const double below = std::max(0.0, query[node.place] - node.highest_below);
    const double above = std::max(0.0, node.lowest_above - query[node.place]);
    std::array<std::pair<double, size_t>, 2> sides{{{below, number + 1}, {above, node.upper}}};
    if (above < below) std::swap(sides[0], sides[1]);
    const double before = gaps[node.place];
    for (const auto& [gap, child] : sides) {
      gaps[node.place] = std::max(before, gap * gap);
      const double bound = min_square - before + gaps[node.place];
      // Once all neighbours are exact copies of the query, no point can be nearer.
      if (bound * (1 - 1e-12) <= farthest.first && farthest.first > 0) descend(child, bound);
    }
    gaps[node.place] = before;
  }

  void scan(size_t leaf) {
    std::array<double, kLeafPoints> squares{};
    const double* cells = &index.cells_[leaf * kLeafPoints * query.size()];
    for (const double value : query) {
      for (size_t p = 0; p < kLeafPoints; ++p) squares[p] += (cells[p] - value) * (cells[p] - value);
      cells += kLeafPoints;
    }
    for (size_t p = 0; p < kLeafPoints; ++p) {
      if (squares[p] > farthest.first) continue;
      const Neighbour point{squares[p], index.members_[leaf * kLeafPoints + p]};
      if (point.second == kNone || point.second == excluded || point > farthest) continue;
      if (found.size() == count) found.pop_back();
      found.insert(std::ranges::upper_bound(found, point), point);
      if (found.size() == count) farthest = found.back();
    }
  }
};

NeighbourIndex::NeighbourIndex(std::span<const double> points, size_t columns) : columns_(columns) {
  std::vector<uint32_t> members(points.size() / columns);
  std::iota(members.begin(), members.end(), 0);
  build(points, members);
}

void NeighbourIndex::build(std::span<const double> points, std::span<uint32_t> members) {
  const size_t number = nodes_.size();
  nodes_.push_back({.place = static_cast<uint32_t>(members_.size() / kLeafPoints)});
  const auto cell = [&](uint32_t point, size_t column) { return points[point * columns_ + column]; };
  if (members.size() <= kLeafPoints) {
    for (size_t p = 0; p < kLeafPoints; ++p) members_.push_back(p < members.size() ? members[p] : kNone);
    for (size_t c = 0; c < columns_; ++c) {
      for (size_t p = 0; p < kLeafPoints; ++p) cells_.push_back(p < members.size() ? cell(members[p], c) : INFINITY);
    }
    return;
  }
  std::pair<double, uint32_t> widest{-1, 0};
  for (uint32_t c = 0; c < columns_; ++c) {
    double mean = 0;
    double spread = 0;
    for (const uint32_t point : members) mean += cell(point, c) / static_cast<double>(members.size());
    for (const uint32_t point : members) spread += std::abs(cell(point, c) - mean);
    widest = std::max(widest, {spread, c});
  }
  const uint32_t column = widest.second;
  std::ranges::sort(members, {}, [&](uint32_t point) { return std::pair(cell(point, column), point); });
  const size_t half = (members.size() / kLeafPoints + 1) / 2 * kLeafPoints;  // This keeps the leaves full.
  nodes_[number] = {0, column, cell(members[half - 1], column), cell(members[half], column)};
  build(points, members.first(half));
  nodes_[number].upper = static_cast<uint32_t>(nodes_.size());
  build(points, members.subspan(half));
}

void NeighbourIndex::find(std::span<const double> query, size_t count, uint32_t excluded,
                          std::vector<Neighbour>& found) const {
  found.clear();
  Search{*this, query, count, excluded, found}.descend(0, 0);
}

}  // namespace headrace
