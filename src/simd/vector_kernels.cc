// Highway compiles this file once for each instruction set.
#include "simd/vector_kernels.h"

#include <array>
#include <cstring>
#include <limits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/vector_kernels.cc"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using namespace hn;  // NOLINT(google-build-using-namespace): nearly every word below is one of its operations.

constexpr CappedTag<float, kUpdateRun> kFloats;
constexpr RebindToUnsigned<decltype(kFloats)> kWords;
constexpr RebindToSigned<decltype(kFloats)> kInts;
constexpr ScalableTag<double> kDoubles;
constexpr Rebind<float, decltype(kDoubles)> kHalfFloats;
constexpr Rebind<int32_t, decltype(kDoubles)> kHalfInts;

/// A step of a loop. The last may be partial, and runs the same arithmetic, so a row's place never changes its result.
template <bool kPartial>
struct Step {
  size_t first;
  size_t count;

  template <class D>
  HWY_INLINE auto load(D d, const TFromD<D>* from) const {
    return kPartial ? LoadN(d, from + first, count) : LoadU(d, from + first);
  }
  /// Clears the lanes past the end.
  template <class D>
  HWY_INLINE auto within(D d, MFromD<D> mask) const {
    return kPartial ? And(mask, FirstN(d, count)) : mask;
  }
  template <class D>
  HWY_INLINE void store(VFromD<D> v, D d, TFromD<D>* to) const {
    kPartial ? StoreN(v, d, to + first, count) : StoreU(v, d, to + first);
  }
};

template <class D, class Body>
HWY_INLINE void for_steps(D d, size_t count, Body body) {
  size_t first = 0;
  for (; first + Lanes(d) <= count; first += Lanes(d)) body(Step<false>{first, Lanes(d)});
  if (first < count) body(Step<true>{first, count - first});
}

template <class V>
HWY_INLINE V mix(V x) {
  const DFromV<V> d;
  x = Mul(Xor(x, ShiftRight<16>(x)), Set(d, kMixFirst));
  x = Mul(Xor(x, ShiftRight<15>(x)), Set(d, kMixSecond));
  return Xor(x, ShiftRight<16>(x));
}

void canonicalise(double* numbers, size_t count) {
  for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
    const auto x = step.load(kDoubles, numbers);
    const auto bounded = Clamp(x, Set(kDoubles, -kLargestNumber), Set(kDoubles, kLargestNumber));
    const auto rounded = Add(PromoteTo(kDoubles, DemoteTo(kHalfFloats, bounded)), Zero(kDoubles));
    const auto finite = IfThenElse(Lt(Abs(x), Set(kDoubles, kFloatPrecisionLimit)), rounded, bounded);
    step.store(IfThenElse(IsFinite(x), finite, Set(kDoubles, kMissingNumber)), kDoubles, numbers);
  });
}

NumberRange range(const double* numbers, size_t count) {
  const auto infinity = Inf(kDoubles);
  auto least = infinity;
  auto most = Neg(infinity);
  auto fractions = Zero(kDoubles);
  auto residues = Zero(kDoubles);
  size_t present = 0;
  for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
    const auto loaded = step.load(kDoubles, numbers);
    const auto valid = step.within(kDoubles, Eq(loaded, loaded));
    const auto x = IfThenElseZero(valid, loaded);
    present += CountTrue(kDoubles, valid);
    least = Min(least, IfThenElse(valid, x, infinity));
    most = Max(most, IfThenElse(valid, x, Neg(infinity)));
    fractions = Max(fractions, AbsDiff(x, Trunc(x)));
    residues = Max(residues, AbsDiff(x, PromoteTo(kDoubles, DemoteTo(kHalfFloats, x))));
  });
  return {ReduceMin(kDoubles, least), ReduceMax(kDoubles, most), count - present, ReduceMax(kDoubles, fractions) == 0,
          ReduceMax(kDoubles, residues) == 0};
}

template <class Code>
void to_codes(const double* numbers, size_t count, double base, void* out) {
  const Rebind<Code, decltype(kDoubles)> codes;
  for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
    const auto x = step.load(kDoubles, numbers);
    const auto offset =
        IfThenElse(IsNaN(x), Set(kDoubles, std::numeric_limits<Code>::max()), Sub(x, Set(kDoubles, base)));
    if constexpr (sizeof(Code) == 4) {
      step.store(DemoteTo(codes, offset), codes, static_cast<Code*>(out));
    } else {
      step.store(DemoteTo(codes, DemoteTo(kHalfInts, offset)), codes, static_cast<Code*>(out));
    }
  });
}

void narrow(const double* numbers, size_t count, Encoding encoding, double base, void* out) {
  switch (encoding) {
    case Encoding::kByte: to_codes<uint8_t>(numbers, count, base, out); break;
    case Encoding::kShort: to_codes<uint16_t>(numbers, count, base, out); break;
    case Encoding::kInt: to_codes<int32_t>(numbers, count, base, out); break;
    default:
      for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
        step.store(DemoteTo(kHalfFloats, step.load(kDoubles, numbers)), kHalfFloats, static_cast<float*>(out));
      });
  }
}

template <class Code>
void from_codes(const ColumnView& column, size_t count, double* out) {
  const Rebind<Code, decltype(kDoubles)> codes;
  const auto base = Set(kDoubles, column.base);
  const auto* from = static_cast<const Code*>(column.data);
  for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
    auto offset = Zero(kDoubles);
    if constexpr (sizeof(Code) == 4) {
      offset = PromoteTo(kDoubles, step.load(codes, from));
    } else {
      offset = PromoteTo(kDoubles, PromoteTo(kHalfInts, step.load(codes, from)));
    }
    const auto missing = Eq(offset, Set(kDoubles, std::numeric_limits<Code>::max()));
    step.store(IfThenElse(missing, Set(kDoubles, kMissingNumber), Add(offset, base)), kDoubles, out);
  });
}

void widen(const ColumnView& column, size_t count, double* out) {
  switch (column.encoding) {
    case Encoding::kByte: from_codes<uint8_t>(column, count, out); break;
    case Encoding::kShort: from_codes<uint16_t>(column, count, out); break;
    case Encoding::kInt: from_codes<int32_t>(column, count, out); break;
    case Encoding::kFloat:
      for_steps(kDoubles, count, [&, from = static_cast<const float*>(column.data)](auto step) HWY_ATTR {
        step.store(PromoteTo(kDoubles, step.load(kHalfFloats, from)), kDoubles, out);
      });
      break;
    default: reference_kernels().widen(column, count, out);  // A copy or a fill.
  }
}

void hash_numbers(const double* numbers, size_t count, uint32_t* out) {
  const RebindToUnsigned<decltype(kHalfFloats)> words;
  for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
    const auto x = DemoteTo(kHalfFloats, step.load(kDoubles, numbers));
    const auto hash = mix(Xor(BitCast(words, x), Set(words, kNumberSalt)));
    step.store(IfThenZeroElse(RebindMask(words, IsNaN(x)), hash), words, out);
  });
}

void hash_cells(const uint32_t* cells, size_t count, uint32_t salt, uint32_t* low, uint32_t* high) {
  for_steps(kWords, count, [=](auto step) HWY_ATTR {
    const auto cell = step.load(kWords, cells);
    const auto mixed = IfThenZeroElse(Eq(cell, Zero(kWords)), mix(Xor(cell, Set(kWords, salt))));
    step.store(Add(step.load(kWords, low), mixed), kWords, low);
    step.store(Add(step.load(kWords, high), Mul(mixed, Set(kWords, salt | 1U))), kWords, high);
  });
}

Sifted sift(const uint32_t* hashes, size_t count, uint32_t ceiling, const uint32_t* known, uint32_t mask,
            uint32_t* out) {
  size_t kept = 0;
  size_t present = 0;
  const bool few_pass = ceiling < UINT32_MAX / 4;
  for_steps(kWords, count, [&](auto step) HWY_ATTR {
    const auto hash = step.load(kWords, hashes);
    auto wanted = Ne(hash, Zero(kWords));
    present += CountTrue(kWords, wanted);
    wanted = And(wanted, Le(hash, Set(kWords, ceiling)));
    if (!few_pass)
      wanted = And(wanted, Ne(GatherIndex(kWords, known, BitCast(kInts, And(hash, Set(kWords, mask)))), hash));
    kept += CompressStore(hash, wanted, kWords, out + kept);
  });
  // Where few hashes pass the ceiling, it is quicker to look up only those.
  const size_t passed = few_pass ? std::exchange(kept, 0) : 0;
  for (size_t i = 0; i < passed; ++i) {
    const uint32_t hash = out[i];
    out[kept] = hash;
    kept += known[hash & mask] != hash ? 1 : 0;
  }
  return {kept, count - present};
}

void standardise(const double* numbers, size_t count, const NumberScale& given, float* linear, float* tamed,
                 float* missing) {
  const NumberScale scale = given;  // A copy cannot alias the outputs, so it stays in registers.
  for_steps(kDoubles, count, [=](auto step) HWY_ATTR {
    const auto v = Mul(Sub(step.load(kDoubles, numbers), Set(kDoubles, scale.origin)), Set(kDoubles, scale.unit));
    step.store(DemoteTo(kHalfFloats, v), kHalfFloats, linear);
  });
  for_steps(kFloats, count, [=](auto step) HWY_ATTR {
    const auto loaded = step.load(kFloats, linear);
    const auto absent = IsNaN(loaded);
    const auto v = Clamp(IfThenZeroElse(absent, loaded), Set(kFloats, scale.low), Set(kFloats, scale.high));
    step.store(IfThenZeroElse(absent, Sub(v, Set(kFloats, scale.shift))), kFloats, linear);
    if (missing != nullptr) step.store(IfThenElseZero(absent, Set(kFloats, 1)), kFloats, missing);
    if (tamed == nullptr) return;
    const auto logarithm = CopySignToAbs(Log(kFloats, MulAdd(Abs(v), Set(kFloats, scale.knee), Set(kFloats, 1))), v);
    const auto term = MulSub(logarithm, Set(kFloats, scale.tamed_unit), Set(kFloats, scale.tamed_shift));
    step.store(IfThenZeroElse(absent, term), kFloats, tamed);
  });
}

void exact_slots(const uint32_t* hashes, size_t count, const VocabularyView& given, uint32_t* out) {
  const VocabularyView vocabulary = given;
  constexpr uint32_t kMostCompared = 20;  // Up to here, comparing with every key costs less than two gathers.
  if (vocabulary.size <= kMostCompared) {
    for_steps(kWords, count, [=](auto step) HWY_ATTR {
      const auto hash = step.load(kWords, hashes);
      auto slot = IfThenZeroElse(Eq(hash, Zero(kWords)), Set(kWords, kUnknownSlot));
      auto code = Set(kWords, kFirstKnownSlot - kUnknownSlot);
      for (uint32_t i = 0; i < vocabulary.size; ++i, code = Add(code, Set(kWords, 1))) {
        slot = Add(slot, IfThenElseZero(Eq(hash, Set(kWords, vocabulary.keys[i])), code));
      }
      step.store(slot, kWords, out);
    });
    return;
  }
  for_steps(kWords, count, [=](auto step) HWY_ATTR {
    const auto hash = step.load(kWords, hashes);
    const auto bucket = MulHigh(hash, Set(kWords, vocabulary.buckets));
    const auto seed = GatherIndex(kWords, vocabulary.seeds, BitCast(kInts, bucket));
    const auto place =
        MulHigh(Mul(Xor(hash, seed), Set(kWords, VocabularyView::kMultiplier)), Set(kWords, vocabulary.size));
    const auto known = Eq(GatherIndex(kWords, vocabulary.keys, BitCast(kInts, place)), hash);
    const auto slot = IfThenElse(known, Add(place, Set(kWords, kFirstKnownSlot)), Set(kWords, kUnknownSlot));
    step.store(IfThenZeroElse(Eq(hash, Zero(kWords)), slot), kWords, out);
  });
}

void hashed_slots(const uint32_t* hashes, size_t count, uint32_t size, uint32_t* out) {
  for_steps(kWords, count, [=](auto step) HWY_ATTR {
    const auto hash = step.load(kWords, hashes);
    const auto slot = Add(MulHigh(hash, Set(kWords, size - 1)), Set(kWords, 1));
    step.store(IfThenZeroElse(Eq(hash, Zero(kWords)), slot), kWords, out);
  });
}

void scatter(const void* cells, size_t runs, const uint32_t* starts, void* out) {
  const CappedTag<uint32_t, kGranule> words;
  const auto* from = static_cast<const uint32_t*>(cells);
  for (size_t run = 0; run < runs; ++run) {
    uint32_t* to = static_cast<uint32_t*>(out) + starts[run];
    for (size_t i = 0; i < kGranule; i += Lanes(words)) Stream(LoadU(words, from + run * kGranule + i), words, to + i);
  }
}

void dense_margins(const DenseView& dense, const float* weights, size_t weight_step, float* margins) {
  size_t c = 0;
  const size_t stride = dense.stride;
  for (; c + 4 <= dense.columns; c += 4) {
    const float* x = dense.data + c * stride;
    const std::array w{weights[c * weight_step], weights[(c + 1) * weight_step], weights[(c + 2) * weight_step],
                       weights[(c + 3) * weight_step]};
    for_steps(kFloats, dense.rows, [=](auto step) HWY_ATTR {
      auto sum = step.load(kFloats, margins);
      for (size_t i = 0; i < 4; ++i) sum = MulAdd(step.load(kFloats, x + i * stride), Set(kFloats, w[i]), sum);
      step.store(sum, kFloats, margins);
    });
  }
  for (; c < dense.columns; ++c) {
    for_steps(kFloats, dense.rows, [=, x = dense.data + c * stride, w = weights[c * weight_step]](auto step) HWY_ATTR {
      step.store(MulAdd(step.load(kFloats, x), Set(kFloats, w), step.load(kFloats, margins)), kFloats, margins);
    });
  }
}

void dense_gradients(const DenseView& dense, const float* gradients, float* out) {
  for (size_t c = 0; c < dense.columns; c += 4) {
    // Four sums in flight hide the latency of the multiply-add. Past the end, the last column repeats.
    const auto column = [&](size_t i) { return dense.data + std::min(c + i, dense.columns - 1) * dense.stride; };
    const std::array x{column(0), column(1), column(2), column(3)};
    auto sum0 = Zero(kFloats);
    auto sum1 = sum0;
    auto sum2 = sum0;
    auto sum3 = sum0;
    for_steps(kFloats, dense.rows, [&](auto step) HWY_ATTR {
      const auto g = step.load(kFloats, gradients);
      sum0 = MulAdd(step.load(kFloats, x[0]), g, sum0);
      sum1 = MulAdd(step.load(kFloats, x[1]), g, sum1);
      sum2 = MulAdd(step.load(kFloats, x[2]), g, sum2);
      sum3 = MulAdd(step.load(kFloats, x[3]), g, sum3);
    });
    const std::array sums{ReduceSum(kFloats, sum0), ReduceSum(kFloats, sum1), ReduceSum(kFloats, sum2),
                          ReduceSum(kFloats, sum3)};
    std::copy_n(sums.begin(), std::min<size_t>(4, dense.columns - c), out + c);
  }
}

void table_margins(const uint32_t* slots, size_t count, const float* weights, size_t weight_step, size_t size,
                   float* margins) {
  constexpr size_t kCachedSlots = 8192;
  constexpr size_t kLookAhead = 64;
  size_t r = 0;
  if (size > kCachedSlots) {
    for (; r + kLookAhead < count; ++r) {
      hwy::Prefetch(weights + slots[r + kLookAhead] * weight_step);
      margins[r] += weights[slots[r] * weight_step];
    }
  }
  const int shift = std::countr_zero(weight_step);
  for_steps(kFloats, count - r, [=](auto step) HWY_ATTR {
    const auto index = BitCast(kInts, ShiftLeftSame(step.load(kWords, slots + r), shift));
    step.store(Add(step.load(kFloats, margins + r), GatherIndex(kFloats, weights, index)), kFloats, margins + r);
  });
}

void table_update(const uint32_t* slots, size_t count, size_t upcoming, const float* gradients, float rate, float prior,
                  Weight* table) {
  const CappedTag<float, 2> pair;
  HWY_ALIGN std::array<float, 2 * kUpdateRun> changes;
  float* cells = &table->value;
  for (size_t first = 0; first < count; first += kUpdateRun) {
    const size_t run = std::min(kUpdateRun, count - first);
    for_steps(kFloats, run, [&](auto step) HWY_ATTR {
      const auto index = BitCast(kInts, ShiftLeft<1>(step.load(kWords, slots + first)));
      const auto g = step.load(kFloats, gradients + first);
      const auto square = Mul(g, g);
      const auto sum = Add(Add(GatherIndex(kFloats, cells + 1, index), square), Set(kFloats, prior));
      StoreInterleaved2(Div(Mul(g, Set(kFloats, -rate)), Sqrt(sum)), square, kFloats, &changes[2 * step.first]);
    });
    // A slot may repeat within a run, so the changes are added one row at a time.
    const size_t ahead = first + 3 * kUpdateRun <= count ? 2 * kUpdateRun : 0;
    const uint32_t* next = first + run <= upcoming ? slots + count + first : nullptr;
    for (size_t i = 0; i < run; ++i) {
      hwy::Prefetch(table + slots[first + ahead + i]);
      if (next != nullptr) __builtin_prefetch(table + next[i], 0, 2);
      float* cell = cells + size_t{2} * slots[first + i];
      for (size_t half = 0; half < 2; half += Lanes(pair)) {
        StoreU(Add(LoadU(pair, cell + half), LoadU(pair, &changes[2 * i + half])), pair, cell + half);
      }
    }
  }
}

void add_fixed(float* margins, size_t count, uint32_t* sums) {
  for_steps(kFloats, count, [=](auto step) HWY_ATTR {
    const auto limit = Set(kFloats, kLargestPartialMargin);
    const auto fixed = NearestInt(Mul(Clamp(step.load(kFloats, margins), Neg(limit), limit), Set(kFloats, kFixedOne)));
    step.store(Add(step.load(kWords, sums), BitCast(kWords, fixed)), kWords, sums);
    step.store(Zero(kFloats), kFloats, margins);
  });
}

/// Stops short of the denormal range, where arithmetic is slow.
template <class V>
HWY_INLINE V exp_of_negative(V x) {
  return Exp(kFloats, Max(x, Set(kFloats, -40)));
}

void exponentiate(float* values, size_t count) {
  for_steps(kFloats, count,
            [=](auto step) HWY_ATTR { step.store(exp_of_negative(step.load(kFloats, values)), kFloats, values); });
}

double logistic(const float* margins, const float* labels, const float* weights, size_t count, float* gradients) {
  const auto one = Set(kFloats, 1);
  auto loss = Zero(kFloats);
  for_steps(kFloats, count, [&](auto step) HWY_ATTR {
    const auto m = step.load(kFloats, margins);
    const auto y = step.load(kFloats, labels);
    const auto w = step.load(kFloats, weights);
    const auto small = exp_of_negative(Neg(Abs(m)));
    const auto probability = Div(IfNegativeThenElse(m, small, one), Add(one, small));
    step.store(Mul(w, Sub(probability, y)), kFloats, gradients);
    loss = MulAdd(w, Add(Log1p(kFloats, small), NegMulAdd(m, y, ZeroIfNegative(m))), loss);
  });
  return ReduceSum(kFloats, loss);
}

/// kRows rows of the product, and one or two vectors of its columns, summed in registers.
template <size_t kRows, size_t kVectors, class AnyStep>
HWY_INLINE void multiply_tile(const MatrixView& a, size_t row, const MatrixView& b, AnyStep step, float* out,
                              size_t out_step) {
  const size_t lanes = Lanes(kFloats);
  std::array<std::array<VFromD<decltype(kFloats)>, kVectors>, kRows> sums;
  out += row * out_step;
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t v = 0; v < kVectors; ++v) sums[i][v] = step.load(kFloats, out + i * out_step + v * lanes);
  }
  const float* left = a.data + row * a.row_step;
  const float* right = b.data;
  for (size_t k = 0; k < a.columns; ++k, left += a.column_step, right += b.row_step) {
    std::array<VFromD<decltype(kFloats)>, kVectors> terms;
    for (size_t v = 0; v < kVectors; ++v) terms[v] = step.load(kFloats, right + v * lanes);
    for (size_t i = 0; i < kRows; ++i) {
      const auto factor = Set(kFloats, left[i * a.row_step]);
      for (size_t v = 0; v < kVectors; ++v) sums[i][v] = MulAdd(factor, terms[v], sums[i][v]);
    }
  }
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t v = 0; v < kVectors; ++v) step.store(sums[i][v], kFloats, out + i * out_step + v * lanes);
  }
}

template <size_t kRows>
HWY_INLINE size_t multiply_rows(const MatrixView& a, size_t row, const MatrixView& b, float* out, size_t out_step) {
  const size_t lanes = Lanes(kFloats);
  for (; row + kRows <= a.rows; row += kRows) {
    size_t first = 0;
    for (; first + 2 * lanes <= b.columns; first += 2 * lanes)
      multiply_tile<kRows, 2>(a, row, b, Step<false>{first, lanes}, out, out_step);
    for (; first < b.columns; first += lanes)
      multiply_tile<kRows, 1>(a, row, b, Step<true>{first, std::min(lanes, b.columns - first)}, out, out_step);
  }
  return row;
}

void multiply(const MatrixView& a, const MatrixView& b, float* out, size_t out_step) {
  multiply_rows<1>(a, multiply_rows<4>(a, 0, b, out, out_step), b, out, out_step);
}

void adam(const AdamStep& adam_step, const float* gradients, size_t count, float* first, float* second,
          float* weights) {
  const auto times = [](auto x, float factor) HWY_ATTR { return Mul(x, Set(kFloats, factor)); };
  const auto flushed = [](auto x) HWY_ATTR { return IfThenZeroElse(Lt(Abs(x), Set(kFloats, AdamStep::kLeast)), x); };
  for_steps(kFloats, count, [&](auto step) HWY_ATTR {
    const auto weight = step.load(kFloats, weights);
    const auto gradient =
        flushed(Add(times(step.load(kFloats, gradients), adam_step.scale), times(weight, adam_step.l2)));
    const auto mean = flushed(
        Add(times(step.load(kFloats, first), AdamStep::kFirstDecay), times(gradient, 1 - AdamStep::kFirstDecay)));
    const auto square = flushed(Add(times(step.load(kFloats, second), AdamStep::kSecondDecay),
                                    times(Mul(gradient, gradient), 1 - AdamStep::kSecondDecay)));
    step.store(mean, kFloats, first);
    step.store(square, kFloats, second);
    step.store(
        flushed(Sub(weight, Div(times(mean, adam_step.rate), Add(Sqrt(square), Set(kFloats, AdamStep::kEpsilon))))),
        kFloats, weights);
  });
}

void nearest(const MatrixView& scores, const DenseView& points, const float* centres, uint32_t* best,
             float* distances) {
  for_steps(kFloats, points.rows, [&](auto step) HWY_ATTR {
    auto highest = step.load(kFloats, scores.data);
    auto index = Zero(kInts);
    for (size_t k = 1; k < scores.rows; ++k) {
      const auto score = step.load(kFloats, scores.data + k * scores.row_step);
      const auto is_higher = Gt(score, highest);
      highest = IfThenElse(is_higher, score, highest);
      index = IfThenElse(RebindMask(kInts, is_higher), Set(kInts, static_cast<int32_t>(k)), index);
    }
    step.store(BitCast(kWords, index), kWords, best);
    const auto starts = Mul(index, Set(kInts, static_cast<int32_t>(points.columns)));
    auto sum = Zero(kFloats);
    for (size_t c = 0; c < points.columns; ++c) {
      const auto gap =
          Sub(step.load(kFloats, points.data + c * points.stride), GatherIndex(kFloats, centres + c, starts));
      sum = MulAdd(gap, gap, sum);
    }
    step.store(sum, kFloats, distances);
  });
}

}  // namespace

const Kernels* kernel_table() {
  static const Kernels kKernels{.name = hwy::TargetName(HWY_TARGET),
                                .canonicalise = canonicalise,
                                .range = range,
                                .narrow = narrow,
                                .widen = widen,
                                .hash_numbers = hash_numbers,
                                .hash_cells = hash_cells,
                                .sift = sift,
                                .standardise = standardise,
                                .exact_slots = exact_slots,
                                .hashed_slots = hashed_slots,
                                .scatter = scatter,
                                .finish_scatter = hwy::FlushStream,
                                .dense_margins = dense_margins,
                                .dense_gradients = dense_gradients,
                                .table_margins = table_margins,
                                .table_update = table_update,
                                .add_fixed = add_fixed,
                                .exponentiate = exponentiate,
                                .logistic = logistic,
                                .multiply = multiply,
                                .adam = adam,
                                .nearest = nearest};
  return &kKernels;
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(kernel_table);

const Kernels& vector_kernels() { return *HWY_DYNAMIC_DISPATCH(kernel_table)(); }

std::vector<const Kernels*> all_vector_kernels() {
  std::vector<const Kernels*> tables;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    tables.push_back(&vector_kernels());
  }
  hwy::SetSupportedTargetsForTest(0);
  return tables;
}

}  // namespace headrace
#endif
