#include "kernels/tree_kernels.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"

namespace headrace {
namespace {

void find_bins(const float* values, size_t count, const BinEdges& edges, uint8_t* bins) {
  for (size_t r = 0; r < count; ++r)
    bins[r] = static_cast<uint8_t>(std::ranges::upper_bound(edges.edges, values[r]) - edges.edges.begin());
}

void route(const BinTree& tree, const uint8_t* bins, size_t stride, size_t count, uint8_t* nodes) {
  std::fill_n(nodes, count, tree.root);
  for (const BinSplit& split : tree.splits) {
    for (size_t r = 0; r < count; ++r) {
      const uint8_t bin = bins[split.column * stride + r];
      const bool passes = split.set == BinSplit::kNoSet ? static_cast<uint8_t>(bin - split.first) < split.count
                                                        : (tree.sets[split.set][bin / 8] >> (bin % 8) & 1) != 0;
      if (passes && nodes[r] == split.from) nodes[r] = split.to;
    }
  }
}

void add_leaves(const uint8_t* nodes, size_t count, std::span<const float> leaves, float* margins) {
  for (size_t r = 0; r < count; ++r) margins[r] += leaves[nodes[r]];
}

size_t find_rows(const uint8_t* nodes, size_t count, uint8_t node, uint16_t* rows) {
  size_t found = 0;
  for (size_t r = 0; r < count; ++r) {
    if (nodes[r] == node) rows[found++] = static_cast<uint16_t>(r);
  }
  return found;
}

DerivativeSums sum_derivatives(const float* gradients, const float* hessians, size_t count) {
  DerivativeSums sums;
  for (size_t r = 0; r < count; ++r) {
    sums.gradient_sizes += std::abs(gradients[r]);
    sums.gradient_squares += gradients[r] * gradients[r];
    sums.hessians += hessians[r];
    sums.hessian_squares += hessians[r] * hessians[r];
  }
  return sums;
}

void draw_rows(const RowDraw& draw, size_t count, float* gradients, float* hessians, uint8_t* dropped) {
  for (size_t r = 0; r < count; ++r) {
    const float size =
        gradients[r] * gradients[r] * draw.gradient_factor + hessians[r] * hessians[r] * draw.hessian_factor;
    const float probability = std::min(1.0F, draw.share + std::sqrt(size));
    const bool is_drawn = (static_cast<float>(mix32(draw.seed + r) >> 9) + 0.5F) * 0x1p-23F < probability;
    const float factor = draw.reweighs ? 1 / probability : 1;
    gradients[r] = is_drawn ? gradients[r] * factor : 0;
    hessians[r] = is_drawn ? hessians[r] * factor : 0;
    dropped[r] = is_drawn ? 0 : kNoNode;
  }
}

void pack_derivatives(std::span<const uint16_t> rows, const float* gradients, const float* hessians,
                      float gradient_scale, float hessian_scale, PackedSums* packed) {
  for (const uint16_t row : rows) {
    *packed++ = pack_sums(static_cast<int32_t>(std::lrint(gradients[row] * gradient_scale)),
                          static_cast<int32_t>(std::lrint(hessians[row] * hessian_scale)));
  }
}

Cut best_cut(std::span<const PackedSums> bins, PackedSums total, const CutRules& rules) {
  const auto score_of = [&](PackedSums side) {
    const float size = std::max(std::abs(static_cast<float>(gradient_of(side))) - rules.l1, 0.0F);
    return size * size / (static_cast<float>(hessian_of(side)) + rules.l2);
  };
  const auto mean_of = [&](PackedSums side) {
    return static_cast<float>(gradient_of(side)) / (static_cast<float>(hessian_of(side)) + rules.l2);
  };
  Cut best;
  PackedSums left = 0;
  for (uint32_t bin = 0; bin < bins.size(); ++bin) {
    left += bins[bin];
    if (std::min(hessian_of(left), hessian_of(total - left)) < rules.min_hessian) continue;
    if (rules.direction * (mean_of(left) - mean_of(total - left)) < 0) continue;
    if (const float score = score_of(left) + score_of(total - left); score > best.score) best = {score, bin};
  }
  return best;
}

float value_of(const ShapTerm& term, float met, float taken) {
  return term.always + term.if_met * met + term.if_taken * taken;
}

void enter_split(const ShapSplit& split, const float* goes_right, size_t count) {
  for (size_t r = 0; r < count; ++r) {
    split.taken[0][r] = split.met[r] * (1 - goes_right[r]);
    split.taken[1][r] = split.met[r] * goes_right[r];
    for (size_t cell = r; const ShapSplit::Point& point : split.points) {
      for (size_t side = 0; side < 2; ++side)
        split.children[side][cell] =
            split.parent[cell] * value_of(point.factors[side], split.met[r], split.taken[side][r]);
      cell += kShapRows;
    }
  }
}

void leave_split(const ShapSplit& split, size_t count, float* contributions) {
  for (size_t r = 0; r < count; ++r) {
    for (size_t cell = r; const ShapSplit::Point& point : split.points) {
      for (size_t side = 0; side < 2; ++side)
        contributions[r] +=
            split.children[side][cell] * value_of(point.credits[side], split.met[r], split.taken[side][r]);
      split.parent[cell] = split.children[0][cell] + split.children[1][cell];
      cell += kShapRows;
    }
  }
}

}  // namespace

BinEdges::BinEdges(std::span<const float> sorted) : edges(sorted.begin(), sorted.end()), count(sorted.size()) {
  edges.resize((count / kGroup + 1) * kGroup, INFINITY);
  group_ends.fill(INFINITY);
  for (size_t group = 0; group < edges.size() / kGroup; ++group) group_ends.at(group) = edges[(group + 1) * kGroup - 1];
}

TreeKernels reference_tree_kernels() {
  return {find_bins,        route,    add_leaves,  find_rows,  sum_derivatives, draw_rows,
          pack_derivatives, best_cut, enter_split, leave_split};
}

}  // namespace headrace
