#include "learners/trees/tree_shap.h"
#include <algorithm>
#include <cmath>
#include <numbers>
#include "base/mentions.h"

namespace headrace::trees {
namespace {

/// No training gives a deeper tree.
constexpr uint32_t kMaxExplainedDepth = 64;
/// A child without cover gets this share, so that nothing is divided by zero.
constexpr double kMinCoverShare = 1e-12;

uint32_t depth_of(const Forest& forest, size_t tree) {
  const size_t root = forest.roots[tree];
  std::vector<uint32_t> depths(forest.end_of(tree) - root);
  for (size_t n = depths.size(); n-- > 0;) {
    const Node& node = forest.nodes[root + n];
    if (!node.is_leaf()) depths[n] = 1 + std::max(depths[node.left - root], depths[node.left + 1 - root]);
  }
  return depths[0];
}

uint32_t max_depth(const Forest& forest) {
  uint32_t depth = 0;
  for (size_t tree = 0; tree < forest.roots.size(); ++tree) depth = std::max(depth, depth_of(forest, tree));
  if (depth <= kMaxExplainedDepth) return depth;
  throw Error(ErrorKind::kUsage, "bad_option", "these trees are too deep to explain", "Leave out [--explain]."_msg);
}

/// A path with this many features gives a polynomial of one degree less, and n points are exact up to 2n - 1.
uint32_t points_for(uint32_t depth) { return (depth + 1) / 2; }

size_t cells_of_level(uint32_t depth) { return 2 * (points_for(depth) + size_t{1}) * kShapRows; }

/// Returns a Gauss-Legendre point on [0, 1] and its weight, by Newton's method.
std::pair<double, double> legendre_point(size_t index, size_t count) {
  constexpr int kSteps = 8;
  const auto n = static_cast<double>(count);
  double x = std::cos(std::numbers::pi * (static_cast<double>(index) + 0.75) / (n + 0.5));
  double slope = 1;
  for (int step = 0; step < kSteps; ++step) {
    const double value = std::legendre(static_cast<unsigned>(count), x);
    slope = n * (x * value - std::legendre(static_cast<unsigned>(count) - 1, x)) / (x * x - 1);
    x -= value / slope;
  }
  return {(1 + x) / 2, 1 / ((1 - x * x) * slope * slope)};
}

}  // namespace

TreeShap::TreeShap(const Forest& forest, std::vector<uint32_t> players, size_t player_count)
    : forest_(forest), players_(std::move(players)), conditions_(player_count, {1, ones_.data()}) {
  const uint32_t depth = max_depth(forest);
  for (size_t tree = 0; tree < forest.roots.size(); ++tree) point_counts_.push_back(points_for(depth_of(forest, tree)));
  for (size_t count = 0; count <= points_for(depth); ++count) {
    Quadrature& quadrature = quadratures_.emplace_back();
    for (size_t i = 0; i < count; ++i) {
      const auto [place, weight] = legendre_point(i, count);
      quadrature.places.push_back(place);
      quadrature.weights.push_back(weight);
    }
  }
  level_cells_ = cells_of_level(depth);
  cells_.resize((depth + 1) * level_cells_);
  points_.resize(size_t{depth} * points_for(depth));
}

uint64_t TreeShap::bytes(const Forest& forest, size_t player_count) {
  const uint32_t depth = max_depth(forest);
  return (depth + 2) * cells_of_level(depth) * sizeof(float) + forest.roots.size() * sizeof(uint32_t) +
         player_count * sizeof(Conditions);
}

double TreeShap::add_tree(size_t tree, const Outputs& inputs, size_t rows, const Outputs& values) {
  const uint32_t root = forest_.roots[tree];
  if (forest_.nodes[root].is_leaf()) return forest_.nodes[root].value;
  quadrature_ = &quadratures_[point_counts_[tree]];
  inputs_ = inputs;
  values_ = values;
  rows_ = rows;
  std::fill_n(cells_.begin(), point_counts_[tree] * kShapRows, 1.0F);
  return visit(root, 0, cells_.data());
}

void TreeShap::route(const Node& node) {
  const float* values = inputs_[node.input];
  float* __restrict out = goes_right_.data();
  if (node.tests_set()) {
    for (size_t r = 0; r < rows_; ++r)
      out[r] = static_cast<float>(forest_.sends_slot_right(node, static_cast<int32_t>(values[r])));
    return;
  }
  const float threshold = node.value;
  const float also_right = node.missing_goes_right ? kMissing : threshold;
  for (size_t r = 0, rows = rows_; r < rows; ++r) {
    const float if_below = values[r] == also_right ? 1 : 0;
    out[r] = values[r] >= threshold ? 1 : if_below;
  }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
double TreeShap::visit(uint32_t index, size_t depth, float* cells) {
  const Node& node = forest_.nodes[index];
  const size_t count = quadrature_->places.size();
  const std::span points = std::span(points_).subspan(depth * count, count);
  Conditions& conditions = conditions_[players_[node.input]];
  const Conditions before = conditions;
  const double cover = double{forest_.nodes[node.left].cover} + forest_.nodes[node.left + 1].cover;
  std::array<double, 2> shares{};
  for (size_t side = 0; side < 2; ++side) {
    const Node& child = forest_.nodes[node.left + side];
    shares[side] = cover > 0 ? std::max(child.cover / cover, kMinCoverShare) : 0.5;
  }
  for (size_t q = 0; q < count; ++q) {
    const double t = quadrature_->places[q];
    const double weight = quadrature_->weights[q];
    const double over_old_factor = 1 / (before.share + t * (1 - before.share));
    const double credit_if_missed = -weight / (1 - t);
    const double old_credit = weight * (1 - before.share) * over_old_factor;
    for (size_t side = 0; side < 2; ++side) {
      const Node& child = forest_.nodes[node.left + side];
      const double value = child.is_leaf() ? child.value : 1;
      const double share = before.share * shares[side];
      const double if_missed_now = share * (1 - t) * over_old_factor;
      const double credit_if_taken = weight * (1 - share) / (share + t * (1 - share));
      points[q].factors[side] = {static_cast<float>(value * shares[side]),
                                 static_cast<float>(value * (if_missed_now - shares[side])),
                                 static_cast<float>(value * t * over_old_factor)};
      points[q].credits[side] = {0, static_cast<float>(credit_if_missed - old_credit),
                                 static_cast<float>(credit_if_taken - credit_if_missed)};
    }
  }

  float* level = &cells_[(depth + 1) * level_cells_];
  const ShapSplit split{.points = points,
                        .met = before.met,
                        .taken = {level, level + kShapRows},
                        .parent = cells,
                        .children = {level + 2 * kShapRows, level + (2 + count) * kShapRows}};
  route(node);
  kernels_.enter_split(split, goes_right_.data(), rows_);
  double mean = 0;
  for (uint32_t side = 0; side < 2; ++side) {
    const Node& child = forest_.nodes[node.left + side];
    conditions = {before.share * shares[side], split.taken[side]};
    mean += shares[side] * (child.is_leaf() ? child.value : visit(node.left + side, depth + 1, split.children[side]));
  }
  conditions = before;
  kernels_.leave_split(split, rows_, values_[players_[node.input]]);
  return mean;
}

}  // namespace headrace::trees
