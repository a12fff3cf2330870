#include "kernels/tree_kernels.h"

#include <algorithm>
#include <bitset>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "kernels/simd/vector_kernels.h"
#include "support.h"

namespace headrace {
namespace {

/// Tests the reference and every instruction set against plain loops. Each output ends in cells that must not change.
class TreeKernelsMatchLoops : public testing::TestWithParam<const Kernels*> {
 protected:
  using Bins = std::vector<uint8_t>;
  using Values = std::vector<float>;
  using Sums = std::vector<PackedSums>;

  /// Lengths that end in a whole vector and in a partial one.
  static constexpr std::array<size_t, 8> kCounts{0, 1, 2, 15, 37, 64, 257, 1024};
  static constexpr size_t kSpareCells = 64;
  static constexpr uint8_t kUntouched = 0xa5;

  template <class T>
  static std::vector<T> generate(size_t size, auto make) {
    std::vector<T> values(size);
    for (T& value : values) value = static_cast<T>(make());
    return values;
  }
  Values between(double low, double high, size_t size) {
    return generate<float>(size, [&] { return low + random.unit() * (high - low); });
  }
  /// Half of these lie where signed bytes, unsigned bytes or the halves of a set end.
  uint8_t awkward_byte() {
    constexpr std::array<uint8_t, 6> kEnds{0, 1, 127, 128, 254, 255};
    return random.below(2) == 0 ? kEnds.at(random.below(kEnds.size())) : static_cast<uint8_t>(random.below(256));
  }
  static Bins every_byte() {
    Bins bins(kByteValues);
    std::iota(bins.begin(), bins.end(), 0);
    return bins;
  }
  BinSet random_set() {
    BinSet set;
    for (uint8_t& byte : set) byte = static_cast<uint8_t>(random.below(256));
    return set;
  }

  static std::bitset<kByteValues> passing_bins(const BinSplit& split, const BinSet* sets) {
    std::bitset<kByteValues> passing;
    if (split.set == BinSplit::kNoSet) {
      for (size_t i = 0; i < split.count; ++i) passing.set((split.first + i) % kByteValues);
      return passing;
    }
    for (size_t bin = 0; bin < kByteValues; ++bin) passing[bin] = std::bitset<8>(sets[split.set].at(bin / 8))[bin % 8];
    return passing;
  }
  void expect_routed(const BinTree& tree, const Bins& bins, size_t stride, size_t count) const {
    Bins wanted(count, tree.root);
    for (const BinSplit& split : tree.splits) {
      const std::bitset passing = passing_bins(split, tree.sets);
      for (size_t r = 0; r < count; ++r) {
        if (wanted[r] == split.from && passing[bins[split.column * stride + r]]) wanted[r] = split.to;
      }
    }
    wanted.resize(count + kSpareCells, kUntouched);
    Bins got(wanted.size(), kUntouched);
    kernels.route(tree, bins.data(), stride, count, got.data());
    ASSERT_EQ(got, wanted);
  }

  /// Returns the score of each cut, which is -1 where it is not allowed.
  static std::vector<double> cut_scores(const Sums& bins, PackedSums total, const CutRules& rules) {
    const auto score_of = [&](double gradient, double hessian) {
      return std::pow(std::max(std::abs(gradient) - rules.l1, 0.0), 2) / (hessian + rules.l2);
    };
    std::vector<double> scores;
    double gradient = 0;
    double hessian = 0;
    for (const PackedSums bin : bins) {
      gradient += gradient_of(bin);
      hessian += hessian_of(bin);
      const double other_hessian = hessian_of(total) - hessian;
      const double other_gradient = gradient_of(total) - gradient;
      const double rise = gradient / (hessian + rules.l2) - other_gradient / (other_hessian + rules.l2);
      const bool is_allowed = std::min(hessian, other_hessian) >= rules.min_hessian && rules.direction * rise >= 0;
      scores.push_back(is_allowed ? score_of(gradient, hessian) + score_of(other_gradient, other_hessian) : -1);
    }
    return scores;
  }
  [[nodiscard]] Cut cut_of_all(const Sums& bins, const CutRules& rules = {}) const {
    return kernels.best_cut(bins, std::accumulate(bins.begin(), bins.end(), PackedSums{0}), rules);
  }

  /// A split with random terms and cells, and the arrays that it points to.
  struct ShapCase {
    std::vector<ShapSplit::Point> points;
    Values met;
    std::array<Values, 2> taken;
    Values parent;
    std::array<Values, 2> children;

    ShapSplit split() {
      return {points,
              met.data(),
              {taken[0].data(), taken[1].data()},
              parent.data(),
              {children[0].data(), children[1].data()}};
    }
    [[nodiscard]] double value(const ShapTerm& term, size_t side, size_t row) const {
      return double{term.always} + (met[row] > 0 ? term.if_met : 0) + (taken.at(side)[row] > 0 ? term.if_taken : 0);
    }
  };
  Values flags() {
    return generate<float>(kShapRows + kSpareCells, [&] { return random.below(2); });
  }
  ShapCase random_shap_case(size_t point_count) {
    const auto term = [&](bool has_always) {
      const Values parts = between(-1, 1, 3);
      return ShapTerm{has_always ? parts[0] : 0, parts[1], parts[2]};
    };
    const auto point = [&] { return ShapSplit::Point{{term(true), term(true)}, {term(false), term(false)}}; };
    const auto cells = [&] { return between(-1, 1, point_count * kShapRows + kSpareCells); };
    return {generate<ShapSplit::Point>(point_count, point), flags(), {flags(), flags()}, cells(), {cells(), cells()}};
  }
  static bool have_same_spare_cells(const Values& first, const Values& second) {
    return std::ranges::equal(std::span(first).last(kSpareCells), std::span(second).last(kSpareCells));
  }

  const TreeKernels& kernels = GetParam()->tree;
  Random random{22};
};

TEST_P(TreeKernelsMatchLoops, OnFindingBins) {
  for (const size_t edge_count : {0, 1, 15, 16, 17, 32, 100, 240, 255}) {
    Values edges = between(-100, 100, edge_count);
    if (edge_count > 3) std::ranges::copy(Values{-FLT_MAX, 0, FLT_MAX}, edges.begin());
    std::ranges::sort(edges);
    Values awkward{-INFINITY, -FLT_MAX, -0.0F, 0, FLT_TRUE_MIN, FLT_MAX};
    for (const float edge : edges)
      awkward.insert(awkward.end(), {std::nextafter(edge, -FLT_MAX), edge, std::nextafter(edge, FLT_MAX)});
    std::vector<Values> columns{awkward};
    for (const size_t count : kCounts) columns.push_back(between(-110, 110, count));
    for (const Values& values : columns) {
      Bins wanted(values.size() + kSpareCells, kUntouched);
      Bins got = wanted;
      for (size_t r = 0; r < values.size(); ++r)
        wanted[r] = static_cast<uint8_t>(std::ranges::count_if(edges, [&](float edge) { return edge <= values[r]; }));
      kernels.find_bins(values.data(), values.size(), BinEdges(edges), got.data());
      ASSERT_EQ(got, wanted) << edge_count << " edges";
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnRangesThatWrapAround) {
  const Bins bins = every_byte();
  for (const uint8_t first : bins) {
    for (const uint8_t count : Bins{0, 1, 2, 127, 128, 129, 255, static_cast<uint8_t>(kByteValues - first)}) {
      const BinSplit split{.first = first, .count = count, .from = 3, .to = kNoNode};
      ASSERT_NO_FATAL_FAILURE(expect_routed({.splits = {&split, 1}, .root = 3}, bins, kTileRows, kTileRows))
          << int{count} << " bins from " << int{first};
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnEachMemberOfASet) {
  std::vector<BinSet> sets(kByteValues + 2);
  for (size_t bin = 0; bin < kByteValues; ++bin) sets[bin].at(bin / 8) = static_cast<uint8_t>(1U << (bin % 8));
  sets.back().fill(0xff);
  for (uint32_t set = 0; set < sets.size(); ++set) {
    const BinSplit split{.set = set, .from = 0, .to = 1};
    ASSERT_NO_FATAL_FAILURE(expect_routed({{&split, 1}, sets.data()}, every_byte(), kTileRows, kTileRows)) << set;
  }
}

TEST_P(TreeKernelsMatchLoops, OnRoutingThroughWholeTrees) {
  constexpr size_t kColumns = 5;
  const std::vector<BinSet> sets = generate<BinSet>(7, [&] { return random_set(); });
  for (const size_t tiles : {0, 1, 3}) {
    const size_t stride = (tiles + 1) * kTileRows;
    const Bins bins = generate<uint8_t>(kColumns * stride, [&] { return awkward_byte(); });
    for (const size_t split_count : {0, 1, 2, 63, 255}) {
      Bins nodes = every_byte();
      random.shuffle(nodes);
      std::vector<BinSplit> splits;
      for (size_t s = 0; s < split_count; ++s) {
        splits.push_back({.column = random.below(kColumns),
                          .set = random.below(3) == 0 ? random.below(sets.size()) : BinSplit::kNoSet,
                          .first = awkward_byte(),
                          .count = awkward_byte(),
                          .from = nodes[random.below(s + 1)],
                          .to = nodes[s + 1]});
      }
      expect_routed({splits, sets.data(), nodes[0]}, bins, stride, tiles * kTileRows);
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnAddingLeaves) {
  for (const size_t leaf_count : {1, 16, 17, 33, 63, 64, 65, 256}) {
    const Values leaves = between(-1, 1, leaf_count);
    for (const size_t count : {size_t{0}, kTileRows, 3 * kTileRows}) {
      const Bins nodes = generate<uint8_t>(count, [&] { return random.below(leaf_count); });
      Values wanted = between(-5, 5, count + kSpareCells);
      Values got = wanted;
      for (size_t r = 0; r < count; ++r) wanted[r] += leaves[nodes[r]];
      kernels.add_leaves(nodes.data(), count, leaves, got.data());
      ASSERT_EQ(got, wanted) << leaf_count << " leaves";
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnFindingRows) {
  // A run of 64 rows is listed in one way if it has few of the wanted ones, and in another if it has many.
  for (const uint32_t percent : {0, 1, 10, 50, 100}) {
    for (const size_t count : {size_t{0}, kTileRows, size_t{1} << 16}) {
      for (const uint8_t node : Bins{0, 128, kNoNode}) {
        const Bins nodes =
            generate<uint8_t>(count, [&] { return random.below(100) < percent ? node : node + 1 + random.below(255); });
        std::vector<uint16_t> wanted;
        for (size_t r = 0; r < count; ++r) {
          if (nodes[r] == node) wanted.push_back(static_cast<uint16_t>(r));
        }
        const size_t room = wanted.size() + 64;
        std::vector<uint16_t> got(room + kSpareCells, kUntouched);
        ASSERT_EQ(kernels.find_rows(nodes.data(), count, node, got.data()), wanted.size());
        ASSERT_TRUE(std::ranges::equal(std::span(got).first(wanted.size()), wanted)) << percent << "% of " << count;
        ASSERT_EQ(std::ranges::count(std::span(got).subspan(room), kUntouched), kSpareCells);
      }
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnSummingDerivatives) {
  for (const size_t count : kCounts) {
    const Values gradients = between(-3, 3, count + kSpareCells);
    const Values hessians = between(0, 0.5, count + kSpareCells);
    DerivativeSums wanted;
    for (size_t r = 0; r < count; ++r) {
      wanted.gradient_sizes += std::abs(gradients[r]);
      wanted.gradient_squares += std::pow(gradients[r], 2);
      wanted.hessians += hessians[r];
      wanted.hessian_squares += std::pow(hessians[r], 2);
    }
    const DerivativeSums got = kernels.sum_derivatives(gradients.data(), hessians.data(), count);
    for (const auto sum : {&DerivativeSums::gradient_sizes, &DerivativeSums::gradient_squares,
                           &DerivativeSums::hessians, &DerivativeSums::hessian_squares})
      ASSERT_NEAR(got.*sum, wanted.*sum, 1e-5 * (wanted.*sum)) << count;
  }
}

TEST_P(TreeKernelsMatchLoops, OnDrawingRows) {
  // With the last seed, the rows' numbers wrap around.
  const std::vector<RowDraw> draws{{.share = 1},
                                   {.share = 0, .reweighs = true},
                                   {.share = 0.3F, .seed = 7},
                                   {0.1F, 0.05F, 0, false, 1U << 31},
                                   {0, 0.2F, 0.9F, true, UINT32_MAX - 20}};
  for (const RowDraw& draw : draws) {
    for (const size_t count : kCounts) {
      const Values gradients = between(-3, 3, count + kSpareCells);
      const Values hessians = between(0, 0.5, count + kSpareCells);
      Values new_gradients = gradients;
      Values new_hessians = hessians;
      Bins dropped(count + kSpareCells, kUntouched);
      kernels.draw_rows(draw, count, new_gradients.data(), new_hessians.data(), dropped.data());
      for (size_t r = 0; r < dropped.size(); ++r) {
        const double size =
            draw.gradient_factor * std::pow(gradients[r], 2) + draw.hessian_factor * std::pow(hessians[r], 2);
        const double probability = std::min(1.0, draw.share + std::sqrt(size));
        const bool is_drawn = mix32(static_cast<uint32_t>(draw.seed + r)) * 0x1p-32 < probability;
        const double drawn_factor = draw.reweighs ? 1 / probability : 1;
        const double factor = r >= count ? 1 : is_drawn ? drawn_factor : 0;
        ASSERT_EQ(dropped[r], r >= count ? kUntouched : is_drawn ? 0 : kNoNode) << r << " of " << count;
        ASSERT_FLOAT_EQ(new_gradients[r], static_cast<float>(gradients[r] * factor)) << r << " of " << count;
        ASSERT_FLOAT_EQ(new_hessians[r], static_cast<float>(hessians[r] * factor)) << r << " of " << count;
      }
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnPackingDerivatives) {
  constexpr size_t kRows = size_t{1} << 16;
  constexpr float kGradientScale = 0x1p20F;
  constexpr float kHessianScale = 0x1p24F;
  const Values gradients = between(-2000, 2000, kRows);
  const Values hessians = between(0, 0.25, kRows);
  for (const size_t count : kCounts) {
    const std::vector<uint16_t> rows = generate<uint16_t>(count, [&] { return awkward_byte() << 8 | awkward_byte(); });
    Sums got(count + kSpareCells, kUntouched);
    kernels.pack_derivatives(rows, gradients.data(), hessians.data(), kGradientScale, kHessianScale, got.data());
    for (size_t i = 0; i < count; ++i) {
      ASSERT_NEAR(gradient_of(got[i]), gradients[rows[i]] * kGradientScale, 0.5) << i << " of " << count;
      ASSERT_NEAR(hessian_of(got[i]), hessians[rows[i]] * kHessianScale, 0.5) << i << " of " << count;
    }
    ASSERT_EQ(std::ranges::count(std::span(got).subspan(count), kUntouched), kSpareCells);
  }
}

TEST_P(TreeKernelsMatchLoops, OnRoundingHalvesToEven) {
  const Values gradients{-0.5F, -1.5F, -2.5F};
  const Values hessians{0.5F, 1.5F, 2.5F};
  Sums got(3);
  kernels.pack_derivatives(std::vector<uint16_t>{0, 1, 2}, gradients.data(), hessians.data(), 1, 1, got.data());
  EXPECT_EQ(got, (Sums{pack_sums(0, 0), pack_sums(-2, 2), pack_sums(-2, 2)}));
}

TEST_P(TreeKernelsMatchLoops, OnTheBestCut) {
  for (const size_t size : {1, 2, 3, 15, 16, 17, 100, 255, 256}) {
    // The largest sums come close to the limit of an int32.
    for (const int32_t most : {5, 1000, INT32_MAX / static_cast<int32_t>(size + 1)}) {
      const auto some = [&] { return static_cast<int32_t>(random.below(most)); };
      const auto bin = [&] {
        const int32_t offset = some();
        const int32_t gradient = some() - offset;
        return random.below(4) == 0 ? 0 : pack_sums(gradient, some());
      };
      const auto penalty = static_cast<float>(most);
      for (const CutRules& rules : {CutRules(), CutRules{.l1 = penalty / 2}, CutRules{penalty / 8, penalty, most},
                                    CutRules{.direction = 1}, CutRules{penalty / 8, penalty, most, -1}}) {
        const Sums bins = generate<PackedSums>(size, bin);
        // The total may hold more than the bins do, as it does when the missing values go right.
        const PackedSums total = std::accumulate(bins.begin(), bins.end(), bin());
        const std::vector<double> scores = cut_scores(bins, total, rules);
        const double best = std::ranges::max(scores);
        const Cut got = kernels.best_cut(bins, total, rules);
        ASSERT_NEAR(got.score, best, 1e-5 * std::abs(best)) << size << " bins below " << most;
        ASSERT_NEAR(scores.at(got.last_left), best, 1e-5 * std::abs(best)) << size << " bins below " << most;
      }
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnTheFirstOfEqualCuts) {
  for (uint32_t first = 0; first + 1 < kByteValues; ++first) {
    Sums bins(kByteValues);
    bins[first] = pack_sums(-6, 3);
    bins.back() = pack_sums(4, 2);
    const Cut cut = cut_of_all(bins);
    ASSERT_EQ(std::pair(cut.score, cut.last_left), std::pair(20.0F, first));
  }
}

TEST_P(TreeKernelsMatchLoops, OnTheLeastWeightOfASide) {
  for (const Sums& bins : {Sums{pack_sums(9, 3), pack_sums(-5, 5)}, Sums{pack_sums(-5, 5), pack_sums(9, 3)}}) {
    EXPECT_EQ(cut_of_all(bins, {.min_hessian = 3}).score, 32);
    EXPECT_LT(cut_of_all(bins, {.min_hessian = 4}).score, 0);
  }
  EXPECT_LT(cut_of_all({0, pack_sums(9, 3), 0}).score, 0);
  EXPECT_LT(kernels.best_cut({}, pack_sums(9, 3), {}).score, 0);
}

TEST_P(TreeKernelsMatchLoops, OnTheDirectionOfACut) {
  // The leaves, -G / H, rise across the first cut and fall across the second.
  const Sums bins{pack_sums(6, 2), pack_sums(-8, 2), pack_sums(2, 2)};
  const auto cut_for = [&](float direction) {
    const Cut cut = cut_of_all(bins, {.direction = direction});
    return std::pair(cut.score, cut.last_left);
  };
  EXPECT_EQ(cut_for(0), std::pair(27.0F, 0U));
  EXPECT_EQ(cut_for(1), std::pair(27.0F, 0U));
  EXPECT_EQ(cut_for(-1), std::pair(3.0F, 1U));
  EXPECT_LT(cut_of_all({pack_sums(6, 2), pack_sums(-8, 2)}, {.direction = -1}).score, 0);
  for (const float direction : {-1.0F, 1.0F})
    EXPECT_EQ(cut_of_all({pack_sums(4, 2), pack_sums(8, 4)}, {.direction = direction}).score, 24);
}

TEST_P(TreeKernelsMatchLoops, OnEnteringASplit) {
  for (const size_t points : {1, 3, 8}) {
    for (const size_t count : {size_t{0}, size_t{1}, size_t{37}, kShapRows}) {
      const ShapCase before = random_shap_case(points);
      const Values goes_right = flags();
      ShapCase got = before;
      kernels.enter_split(got.split(), goes_right.data(), count);
      ASSERT_EQ(got.parent, before.parent);
      for (size_t side = 0; side < 2; ++side) {
        for (size_t r = 0; r < count; ++r) {
          const bool is_taken = before.met[r] > 0 && (goes_right[r] > 0) == (side == 1);
          ASSERT_EQ(got.taken.at(side)[r], is_taken ? 1 : 0) << r << " of " << count;
          for (size_t p = 0, cell = r; p < points; ++p, cell += kShapRows) {
            const double factor = got.value(before.points[p].factors.at(side), side, r);
            ASSERT_NEAR(got.children.at(side)[cell], before.parent[cell] * factor, 1e-5) << r << " of " << count;
          }
        }
        ASSERT_TRUE(have_same_spare_cells(got.taken.at(side), before.taken.at(side)));
        ASSERT_TRUE(have_same_spare_cells(got.children.at(side), before.children.at(side)));
      }
    }
  }
}

TEST_P(TreeKernelsMatchLoops, OnLeavingASplit) {
  for (const size_t points : {1, 3, 8}) {
    for (const size_t count : {size_t{0}, size_t{1}, size_t{37}, kShapRows}) {
      const ShapCase before = random_shap_case(points);
      const Values earlier = between(-1, 1, kShapRows + kSpareCells);
      ShapCase got = before;
      Values contributions = earlier;
      kernels.leave_split(got.split(), count, contributions.data());
      for (size_t r = 0; r < count; ++r) {
        double wanted = earlier[r];
        for (size_t p = 0, cell = r; p < points; ++p, cell += kShapRows) {
          for (size_t side = 0; side < 2; ++side)
            wanted += before.children.at(side)[cell] * before.value(before.points[p].credits.at(side), side, r);
          ASSERT_EQ(got.parent[cell], before.children[0][cell] + before.children[1][cell]) << r << " of " << count;
        }
        ASSERT_NEAR(contributions[r], wanted, 1e-5) << r << " of " << count;
      }
      ASSERT_TRUE(have_same_spare_cells(contributions, earlier));
      ASSERT_TRUE(have_same_spare_cells(got.parent, before.parent));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Vector, TreeKernelsMatchLoops, testing::ValuesIn(all_vector_kernels()));
INSTANTIATE_TEST_SUITE_P(Reference, TreeKernelsMatchLoops, testing::Values(&reference_kernels()));

}  // namespace
}  // namespace headrace
