// The SIMD kernels of decision trees. Highway compiles this file once for each instruction set.
#include <array>
#include <bit>
#include <cstring>

#include "kernels/simd/vector_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/tree_kernels.cc"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include "kernels/simd/steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

constexpr CappedTag<uint8_t, 64> kBytes;
constexpr RebindToSigned<decltype(kBytes)> kSignedBytes;
constexpr Rebind<uint8_t, decltype(kFloats)> kFewBytes;

/// Returns how many of a group of edges are at or below `value`.
HWY_INLINE size_t count_reached(const float* group, VFromD<decltype(kFloats)> value) {
  size_t reached = 0;
  for (size_t i = 0; i < BinEdges::kGroup; i += Lanes(kFloats))
    reached += CountTrue(kFloats, Le(LoadU(kFloats, group + i), value));
  return reached;
}

void find_bins(const float* values, size_t count, const BinEdges& edges, uint8_t* bins) {
  const float* all = edges.edges.data();
  if (edges.count <= BinEdges::kGroup) {
    for_steps(kFloats, count, [=, edge_count = edges.count](auto step) HWY_ATTR {
      const auto x = step.load(kFloats, values);
      auto reached = Zero(kInts);
      for (size_t e = 0; e < edge_count; ++e)
        reached = Sub(reached, VecFromMask(kInts, RebindMask(kInts, Le(Set(kFloats, all[e]), x))));
      step.store(DemoteTo(kFewBytes, reached), kFewBytes, bins);
    });
    return;
  }
  // Two comparisons with 16 edges each take less time than the gathers of a binary search.
  const std::array group_ends = edges.group_ends;
  for (size_t r = 0; r < count; ++r) {
    const auto x = Set(kFloats, values[r]);
    const size_t first = count_reached(group_ends.data(), x) * BinEdges::kGroup;
    bins[r] = static_cast<uint8_t>(first + count_reached(all + first, x));
  }
}

/// Routes `kVectors` vectors of rows, whose nodes stay in registers while all splits go by.
template <size_t kVectors>
HWY_INLINE void route_vectors(const BinTree& tree, const uint8_t* bins, size_t stride, uint8_t* nodes) {
  constexpr size_t kLanes = MaxLanes(kBytes);
  HWY_ALIGN static constexpr std::array<uint8_t, 16> kBits{1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  VFromD<decltype(kBytes)> at[kVectors];  // NOLINT(modernize-avoid-c-arrays): a template would drop the alignment.
  for (auto& vector : at) vector = Set(kBytes, tree.root);

  // `moves` is given the rows' bins, their nodes and the split's node.
  const auto move_rows = [&](const BinSplit& split, auto moves) HWY_ATTR {
    const uint8_t* column = bins + split.column * stride;
    const auto from = Set(kBytes, split.from);
    const auto to = Set(kBytes, split.to);
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v)
      at[v] = IfThenElse(moves(LoadU(kBytes, column + v * kLanes), at[v], from), to, at[v]);
  };
  // In a single loop with a branch, the compiler would hoist what both kinds share, and run out of registers.
  for (auto split = tree.splits.begin(), end = tree.splits.end(); split != end;) {
    for (; split != end && split->set == BinSplit::kNoSet; ++split) {
#if HWY_TARGET <= HWY_AVX3
      // AVX-512 makes only a few masks in a cycle, so both tests are joined in a vector first.
      if (split->count == 0) continue;
      const auto first = Set(kBytes, split->first);
      const auto last = Set(kBytes, split->count - 1);
      move_rows(*split, [&](auto bin, auto node, auto from) HWY_ATTR {
        return Eq(Or(SaturatedSub(Sub(bin, first), last), Xor(node, from)), Zero(kBytes));
      });
#else
      // Adding 128 to both sides turns the unsigned comparison into a signed one, which every processor has.
      const auto shift = Xor(Set(kBytes, split->first), Set(kBytes, 128));
      const auto limit = BitCast(kSignedBytes, Xor(Set(kBytes, split->count), Set(kBytes, 128)));
      move_rows(*split, [&](auto bin, auto node, auto from) HWY_ATTR {
        return And(Eq(node, from), RebindMask(kBytes, Lt(BitCast(kSignedBytes, Sub(bin, shift)), limit)));
      });
#endif
    }
    for (; split != end && split->set != BinSplit::kNoSet; ++split) {
      const auto low_half = LoadDup128(kBytes, tree.sets[split->set].data());
      const auto high_half = LoadDup128(kBytes, tree.sets[split->set].data() + 16);
      move_rows(*split, [&](auto bin, auto node, auto from) HWY_ATTR {
        const auto place = And(ShiftRight<3>(bin), Set(kBytes, 15));
        const auto byte = IfThenElse(RebindMask(kBytes, IsNegative(BitCast(kSignedBytes, bin))),
                                     TableLookupBytes(high_half, place), TableLookupBytes(low_half, place));
        const auto bit = TableLookupBytes(LoadDup128(kBytes, kBits.data()), And(bin, Set(kBytes, 7)));
        return And(Eq(node, from), TestBit(byte, bit));
      });
    }
  }
  HWY_UNROLL(8)
  for (size_t v = 0; v < kVectors; ++v) StoreU(at[v], kBytes, nodes + v * kLanes);
}

void route(const BinTree& tree, const uint8_t* bins, size_t stride, size_t count, uint8_t* nodes) {
  // Each split waits for the one before, and eight vectors have enough work to hide that.
  constexpr size_t kVectors = 8;
  constexpr size_t kRows = kVectors * MaxLanes(kBytes);
  size_t first = 0;
  for (; first + kRows <= count; first += kRows) route_vectors<kVectors>(tree, bins + first, stride, nodes + first);
  if constexpr (kRows > kTileRows) {
    if (first < count) route_vectors<kTileRows / MaxLanes(kBytes)>(tree, bins + first, stride, nodes + first);
  }
}

void add_leaves(const uint8_t* nodes, size_t count, std::span<const float> leaves, float* margins) {
  const float* values = leaves.data();
#if HWY_TARGET <= HWY_AVX3
  constexpr size_t kLanes = MaxLanes(kFloats);
  const auto add = [=](auto look_up) HWY_ATTR {
    for (size_t r = 0; r < count; r += kLanes) {
      const auto found = look_up(PromoteTo(kInts, LoadU(kFewBytes, nodes + r)));
      StoreU(Add(LoadU(kFloats, margins + r), found), kFloats, margins + r);
    }
  };
  if (leaves.size() > 4 * kLanes) return add([=](auto node) HWY_ATTR { return GatherIndex(kFloats, values, node); });
  // The leaves of a tree of the usual depth fit in four registers, which are far quicker to look in than memory.
  const auto table = [=](size_t index) HWY_ATTR {
    const size_t first = std::min(index * kLanes, leaves.size());
    return LoadN(kFloats, values + first, leaves.size() - first);
  };
  add([first = table(0), second = table(1), third = table(2), fourth = table(3)](auto node) HWY_ATTR {
    const auto place = IndicesFromVec(kFloats, And(node, Set(kInts, 2 * kLanes - 1)));
    return IfThenElse(RebindMask(kFloats, TestBit(node, Set(kInts, 2 * kLanes))),
                      TwoTablesLookupLanes(kFloats, third, fourth, place),
                      TwoTablesLookupLanes(kFloats, first, second, place));
  });
#else
  constexpr FixedTag<float, 4> kFour;
  for (size_t r = 0; r < count; r += 4) {
    uint32_t four = 0;
    std::memcpy(&four, nodes + r, sizeof(four));
    const auto found = Dup128VecFromValues(kFour, values[four & 255], values[four >> 8 & 255], values[four >> 16 & 255],
                                           values[four >> 24]);
    StoreU(Add(LoadU(kFour, margins + r), found), kFour, margins + r);
  }
#endif
}

/// For each byte, the positions of its set bits.
constexpr auto kBitPositions = [] {
  std::array<std::array<uint16_t, 8>, kByteValues> positions{};
  for (size_t byte = 0; byte < kByteValues; ++byte) {
    size_t found = 0;
    for (uint16_t bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) positions[byte][found++] = bit;
    }
  }
  return positions;
}();

size_t find_rows(const uint8_t* nodes, size_t count, uint8_t node, uint16_t* rows) {
  constexpr FixedTag<uint16_t, 8> kEight;
  constexpr int kFewRows = 6;
  const auto wanted = Set(kBytes, node);
  uint16_t* next = rows;
  for (size_t first = 0; first < count; first += 64) {
    uint64_t bits = 0;
    for (size_t i = 0; i < 64; i += Lanes(kBytes))
      bits |= BitsFromMask(kBytes, Eq(LoadU(kBytes, nodes + first + i), wanted)) << i;
    // Neither way has a branch for each row. Both write past the rows that they find.
    if (const int found = std::popcount(bits); found <= kFewRows) {
      HWY_UNROLL(6)
      for (int i = 0; i < kFewRows; ++i, bits &= bits - 1)
        next[i] = static_cast<uint16_t>(first + std::countr_zero(bits));
      next += found;
      continue;
    }
    auto start = Set(kEight, static_cast<uint16_t>(first));
    HWY_UNROLL(8)
    for (size_t i = 0; i < 8; ++i, bits >>= 8) {
      StoreU(Add(start, LoadU(kEight, kBitPositions[bits & 255].data())), kEight, next);
      next += std::popcount(bits & 255);
      start = Add(start, Set(kEight, 8));
    }
  }
  return next - rows;
}

DerivativeSums sum_derivatives(const float* gradients, const float* hessians, size_t count) {
  const std::array totals = LaneSums<4>::over(count, [&](auto step, auto& sums) HWY_ATTR {
    auto& [sizes, squares, curvatures, curvature_squares] = sums;
    const auto g = step.load(kFloats, gradients);
    const auto h = step.load(kFloats, hessians);
    sizes = Add(sizes, Abs(g));
    squares = MulAdd(g, g, squares);
    curvatures = Add(curvatures, h);
    curvature_squares = MulAdd(h, h, curvature_squares);
  });
  return {totals[0], totals[1], totals[2], totals[3]};
}

void draw_rows(const RowDraw& draw, size_t count, float* gradients, float* hessians, uint8_t* dropped) {
  const auto one = Set(kFloats, 1);
  for_steps(kFloats, count, [=](auto step) HWY_ATTR {
    const auto g = step.load(kFloats, gradients);
    const auto h = step.load(kFloats, hessians);
    const auto size =
        Add(Mul(Mul(g, g), Set(kFloats, draw.gradient_factor)), Mul(Mul(h, h), Set(kFloats, draw.hessian_factor)));
    const auto probability = Min(one, Add(Set(kFloats, draw.share), Sqrt(size)));
    const auto bits = BitCast(kInts, ShiftRight<9>(mix(Iota(kWords, static_cast<uint32_t>(draw.seed + step.first)))));
    const auto is_drawn =
        Lt(Mul(Add(ConvertTo(kFloats, bits), Set(kFloats, 0.5F)), Set(kFloats, 0x1p-23F)), probability);
    const auto factor = draw.reweighs ? Div(one, probability) : one;
    step.store(IfThenElseZero(is_drawn, Mul(g, factor)), kFloats, gradients);
    step.store(IfThenElseZero(is_drawn, Mul(h, factor)), kFloats, hessians);
    step.store(DemoteTo(kFewBytes, IfThenZeroElse(RebindMask(kInts, is_drawn), Set(kInts, kNoNode))), kFewBytes,
               dropped);
  });
}

void pack_derivatives(std::span<const uint16_t> rows, const float* gradients, const float* hessians,
                      float gradient_scale, float hessian_scale, PackedSums* packed) {
  constexpr FixedTag<float, 4> kTwoPairs;
  constexpr RebindToSigned<decltype(kTwoPairs)> kTwoSums;
  const auto scales = Dup128VecFromValues(kTwoPairs, hessian_scale, gradient_scale, hessian_scale, gradient_scale);
  const auto pack = [&](size_t a, size_t b) HWY_ATTR {
    const auto pairs = Dup128VecFromValues(kTwoPairs, hessians[a], gradients[a], hessians[b], gradients[b]);
    return NearestInt(Mul(pairs, scales));
  };
  auto* halves = reinterpret_cast<int32_t*>(packed);
  size_t i = 0;
  for (; i + 2 <= rows.size(); i += 2) StoreU(pack(rows[i], rows[i + 1]), kTwoSums, halves + 2 * i);
  if (i < rows.size()) StoreN(pack(rows[i], rows[i]), kTwoSums, halves + 2 * i, 2);
}

Cut best_cut(std::span<const PackedSums> bins, PackedSums total, const CutRules& rules) {
  HWY_ALIGN std::array<PackedSums, kByteValues + kGranule> prefixes;
  PackedSums sum = 0;
  for (size_t bin = 0; bin < bins.size(); ++bin) prefixes[bin] = sum += bins[bin];
  std::fill_n(&prefixes[bins.size()], kGranule, 0);  // An empty left side is never allowed.

  const auto score_of = [&](auto gradient, auto hessian) HWY_ATTR {
    const auto size = ZeroIfNegative(Sub(Abs(ConvertTo(kFloats, gradient)), Set(kFloats, rules.l1)));
    return Div(Mul(size, size), Add(ConvertTo(kFloats, hessian), Set(kFloats, rules.l2)));
  };
  const auto mean_of = [&](auto gradient, auto hessian) HWY_ATTR {
    return Div(ConvertTo(kFloats, gradient), Add(ConvertTo(kFloats, hessian), Set(kFloats, rules.l2)));
  };
  auto best = Set(kFloats, -1);
  auto best_bins = Zero(kInts);
  for (size_t first = 0; first < bins.size(); first += Lanes(kInts)) {
    VFromD<decltype(kInts)> left_hessian;
    VFromD<decltype(kInts)> left_gradient;
    LoadInterleaved2(kInts, reinterpret_cast<const int32_t*>(&prefixes[first]), left_hessian, left_gradient);
    const auto right_hessian = Sub(Set(kInts, hessian_of(total)), left_hessian);
    const auto right_gradient = Sub(Set(kInts, gradient_of(total)), left_gradient);
    const auto score = Add(score_of(left_gradient, left_hessian), score_of(right_gradient, right_hessian));
    const auto is_allowed = Ge(Min(left_hessian, right_hessian), Set(kInts, rules.min_hessian));
    auto is_better = And(RebindMask(kFloats, is_allowed), Gt(score, best));
    if (rules.direction != 0) {
      const auto rise = Sub(mean_of(left_gradient, left_hessian), mean_of(right_gradient, right_hessian));
      is_better = And(is_better, Ge(Mul(rise, Set(kFloats, rules.direction)), Zero(kFloats)));
    }
    best = IfThenElse(is_better, score, best);
    best_bins = IfThenElse(RebindMask(kInts, is_better), Iota(kInts, static_cast<int32_t>(first)), best_bins);
  }
  const float score = ReduceMax(kFloats, best);
  const auto is_best = RebindMask(kInts, Eq(best, Set(kFloats, score)));
  return {score, static_cast<uint32_t>(ReduceMin(kInts, IfThenElse(is_best, best_bins, Set(kInts, INT32_MAX))))};
}

void enter_split(const ShapSplit& split, const float* goes_right, size_t count) {
  const float* met = split.met;
  for (size_t r = 0; r < count; r += Lanes(kFloats)) {
    const auto has_met = LoadU(kFloats, met + r);
    const auto takes_right = Mul(has_met, LoadU(kFloats, goes_right + r));
    StoreU(Sub(has_met, takes_right), kFloats, split.taken[0] + r);
    StoreU(takes_right, kFloats, split.taken[1] + r);
  }
  const auto [left_taken, right_taken] = split.taken;
  for (size_t first = 0; const ShapSplit::Point& point : split.points) {
    const auto [left, right] = point.factors;
    const float* parent = split.parent + first;
    float* left_child = split.children[0] + first;
    float* right_child = split.children[1] + first;
    for (size_t r = 0; r < count; r += Lanes(kFloats)) {
      const auto has_met = LoadU(kFloats, met + r);
      const auto product = LoadU(kFloats, parent + r);
      const auto factor = [&](const ShapTerm& term, const float* taken) HWY_ATTR {
        return MulAdd(Set(kFloats, term.if_taken), LoadU(kFloats, taken + r),
                      MulAdd(Set(kFloats, term.if_met), has_met, Set(kFloats, term.always)));
      };
      StoreU(Mul(product, factor(left, left_taken)), kFloats, left_child + r);
      StoreU(Mul(product, factor(right, right_taken)), kFloats, right_child + r);
    }
    first += kShapRows;
  }
}

void leave_split(const ShapSplit& split, size_t count, float* contributions) {
  const float* met = split.met;
  const auto [left_taken, right_taken] = split.taken;
  for (size_t first = 0; const ShapSplit::Point& point : split.points) {
    const auto [left, right] = point.credits;
    float* parent = split.parent + first;
    const float* left_child = split.children[0] + first;
    const float* right_child = split.children[1] + first;
    for (size_t r = 0; r < count; r += Lanes(kFloats)) {
      const auto has_met = LoadU(kFloats, met + r);
      const auto credit = [&](const ShapTerm& term, const float* taken) HWY_ATTR {
        return MulAdd(Set(kFloats, term.if_taken), LoadU(kFloats, taken + r), Mul(Set(kFloats, term.if_met), has_met));
      };
      const auto left_sum = LoadU(kFloats, left_child + r);
      const auto right_sum = LoadU(kFloats, right_child + r);
      StoreU(MulAdd(left_sum, credit(left, left_taken),
                    MulAdd(right_sum, credit(right, right_taken), LoadU(kFloats, contributions + r))),
             kFloats, contributions + r);
      StoreU(Add(left_sum, right_sum), kFloats, parent + r);
    }
    first += kShapRows;
  }
}

}  // namespace

void fill_tree_kernels(Kernels& kernels) {
  kernels.tree = {find_bins,        route,    add_leaves,  find_rows,  sum_derivatives, draw_rows,
                  pack_derivatives, best_cut, enter_split, leave_split};
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(fill_tree_kernels);

void detail::add_tree_kernels(Kernels& kernels) { HWY_DYNAMIC_DISPATCH(fill_tree_kernels)(kernels); }

}  // namespace headrace
#endif
