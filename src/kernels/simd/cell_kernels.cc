// The SIMD kernels that turn cells into features. Highway compiles this file once for each instruction set.
#include <array>
#include <limits>
#include <numbers>
#include <utility>

#include "kernels/simd/vector_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/cell_kernels.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/cache_control.h>

#include "kernels/simd/steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

/// Moves the first lanes of `v` to the lanes where `mask` is set. Without AVX-512, Highway's own Expand is slow, since
/// it builds its table at each call.
template <class D>
HWY_INLINE auto expand([[maybe_unused]] D d, VFromD<D> v, MFromD<D> mask) {
#if HWY_TARGET <= HWY_AVX3
  return Expand(v, mask);
#else
  static constexpr auto kRanks = [] {
    std::array<uint8_t, size_t{256} * 8> ranks{};
    for (unsigned i = 0; i < ranks.size(); ++i) ranks[i] = std::popcount(i / 8 & ((1U << i % 8) - 1));
    return ranks;
  }();
  const auto ranks = PromoteTo(RebindToUnsigned<D>(), LoadU(Rebind<uint8_t, D>(), &kRanks[BitsFromMask(d, mask) * 8]));
  return TableLookupLanes(v, IndicesFromVec(d, ranks));
#endif
}

template <class D>
HWY_INLINE void spread(D d, const int16_t* levels, size_t count, size_t present, TFromD<D> missing, TFromD<D>* cells) {
  const RebindToSigned<D> wide;
  const Rebind<int16_t, D> shorts;
  const auto move = [&](auto step) HWY_ATTR {
    const auto filled = RebindMask(d, Ne(PromoteTo(wide, step.load(shorts, levels)), Zero(wide)));
    present -= CountTrue(d, filled);
    auto source = step;
    source.first = present;
    step.store(IfThenElse(filled, expand(d, source.load(d, cells), filled), Set(d, missing)), d, cells);
  };
  size_t first = count - count % Lanes(d);
  if (first < count) move(Step<true>{first, count - first});
  for (; first > 0; first -= Lanes(d)) move(Step<false>{first - Lanes(d), Lanes(d)});
}

void spread_hashes(const int16_t* levels, size_t count, size_t present, uint32_t* cells) {
  spread(kWords, levels, count, present, kMissingCategory, cells);
}

void spread_numbers(const int16_t* levels, size_t count, size_t present, double* cells) {
  spread(kDoubles, levels, count, present, kMissingNumber, cells);
}

void canonicalise(double* numbers, size_t count) {
  for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
    const auto x = step.load(kDoubles, numbers);
    const auto bounded = Clamp(x, Set(kDoubles, -kMaxNumber), Set(kDoubles, kMaxNumber));
    const auto rounded = Add(PromoteTo(kDoubles, DemoteTo(kHalfFloats, bounded)), Zero(kDoubles));
    const auto finite = IfThenElse(Lt(Abs(x), Set(kDoubles, kFloatPrecisionLimit)), rounded, bounded);
    step.store(IfThenElse(IsFinite(x), finite, Set(kDoubles, kMissingNumber)), kDoubles, numbers);
  });
}

/// Returns whether `change` leaves every number as it is. It works in short runs, since most columns that fail do so
/// early.
template <class Change>
HWY_INLINE bool all_survive(const double* numbers, size_t count, Change change) {
  constexpr size_t kRun = 128;
  for (size_t first = 0; first < count; first += kRun) {
    auto changed = MaskFalse(kDoubles);
    for_steps(kDoubles, std::min(kRun, count - first), [&](auto step) HWY_ATTR {
      const auto x = step.load(kDoubles, numbers + first);
      changed = Or(changed, Gt(AbsDiff(x, change(x)), Zero(kDoubles)));
    });
    if (!AllFalse(kDoubles, changed)) return false;
  }
  return true;
}

NumberRange range(const double* numbers, size_t count) {
  const RebindToSigned<decltype(kDoubles)> counts;
  const auto infinity = Inf(kDoubles);
  auto lowest = infinity;
  auto highest = Neg(infinity);
  auto present = Zero(counts);
  for_steps(kDoubles, count, [&](auto step) HWY_ATTR {
    const auto x = step.load(kDoubles, numbers);
    const auto valid = step.within(kDoubles, Eq(x, x));
    present = Sub(present, BitCast(counts, VecFromMask(kDoubles, valid)));
    lowest = Min(lowest, IfThenElse(valid, x, infinity));
    highest = Max(highest, IfThenElse(valid, x, Neg(infinity)));
  });
  NumberRange result{ReduceMin(kDoubles, lowest), ReduceMax(kDoubles, highest), count - ReduceSum(counts, present)};
  result.whole = all_survive(numbers, count, [](auto x) HWY_ATTR { return Trunc(x); });
  result.fits_float =
      (result.whole && result.min >= -0x1p24 && result.max <= 0x1p24) ||
      all_survive(numbers, count, [](auto x) HWY_ATTR { return PromoteTo(kDoubles, DemoteTo(kHalfFloats, x)); });
  return result;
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

/// Calls `use` with a function that decodes one Step of a numeric column to doubles.
template <class Use>
HWY_INLINE void with_decoder(const ColumnView& column, Use use) {
  const auto of_codes = [&]<class Code>(const Code* from) HWY_ATTR {
    use([from, base = column.base](auto step) HWY_ATTR {
      const auto codes = step.load(Rebind<Code, decltype(kDoubles)>(), from);
      auto offset = Zero(kDoubles);
      if constexpr (sizeof(Code) == 4) {
        offset = PromoteTo(kDoubles, codes);
      } else {
        offset = PromoteTo(kDoubles, PromoteTo(kHalfInts, codes));
      }
      const auto missing = Eq(offset, Set(kDoubles, std::numeric_limits<Code>::max()));
      return IfThenElse(missing, Set(kDoubles, kMissingNumber), Add(offset, Set(kDoubles, base)));
    });
  };
  switch (column.encoding) {
    case Encoding::kByte: of_codes(static_cast<const uint8_t*>(column.data)); break;
    case Encoding::kShort: of_codes(static_cast<const uint16_t*>(column.data)); break;
    case Encoding::kInt: of_codes(static_cast<const int32_t*>(column.data)); break;
    case Encoding::kFloat:
      use([from = static_cast<const float*>(column.data)](auto step)
              HWY_ATTR { return PromoteTo(kDoubles, step.load(kHalfFloats, from)); });
      break;
    case Encoding::kDouble:
      use([from = static_cast<const double*>(column.data)](auto step) HWY_ATTR { return step.load(kDoubles, from); });
      break;
    default: use([](auto) HWY_ATTR { return Set(kDoubles, kMissingNumber); });
  }
}

void widen(const ColumnView& column, size_t count, double* out) {
  with_decoder(column, [=](auto decode) HWY_ATTR {
    for_steps(kDoubles, count, [=](auto step) HWY_ATTR { step.store(decode(step), kDoubles, out); });
  });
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

// Most rows are usually taken, so one output vector comes from two adjacent input vectors, and a shuffle is faster than
// a gather.
void take_words(const uint32_t* cells, size_t count, RowList rows, uint32_t* out) {
  constexpr Rebind<uint16_t, decltype(kWords)> kRows;
  const size_t lanes = Lanes(kWords);
  size_t i = 0;
  for (; i + lanes <= rows.size(); i += lanes) {
    const uint32_t first = rows[i];
    const bool fits_two_vectors = rows[i + lanes - 1] < first + 2 * lanes && first + 2 * lanes <= count;
    if (!fits_two_vectors) {
      for (size_t k = i; k < i + lanes; ++k) out[k] = cells[rows[k]];
      continue;
    }
    const auto places = IndicesFromVec(kWords, Sub(PromoteTo(kWords, LoadU(kRows, &rows[i])), Set(kWords, first)));
    StoreU(TwoTablesLookupLanes(kWords, LoadU(kWords, cells + first), LoadU(kWords, cells + first + lanes), places),
           kWords, out + i);
  }
  for (; i < rows.size(); ++i) out[i] = cells[rows[i]];
}

Sifted sift(const uint32_t* hashes, size_t count, uint32_t ceiling, const uint32_t* known, uint32_t mask,
            uint32_t* out) {
  size_t kept = 0;
  size_t present = 0;
  const bool few_pass = ceiling < UINT32_MAX / 4;
  HWY_ALIGN std::array<uint32_t, kMaxBlockRows> places;
  for (size_t i = 0; !few_pass && i < count; ++i) places[i] = hashes[i] & mask;
  for_steps(kWords, count, [&](auto step) HWY_ATTR {
    const auto hash = step.load(kWords, hashes);
    auto wanted = Ne(hash, Zero(kWords));
    present += CountTrue(kWords, wanted);
    wanted = And(wanted, Le(hash, Set(kWords, ceiling)));
    if (!few_pass) wanted = And(wanted, Ne(step.look_up(known, places.data()), hash));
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

/// Returns the natural logarithm of a finite x >= 1. Highway's Log takes twice as long, since it divides and accepts
/// any number.
template <class V>
HWY_INLINE V log_from_one(V x) {
  constexpr int32_t kRootOfHalf = 0x3f35'04f3;
  const auto exponent = ShiftRight<23>(Sub(BitCast(kInts, x), Set(kInts, kRootOfHalf)));
  const auto f = Sub(BitCast(kFloats, Sub(BitCast(kInts, x), ShiftLeft<23>(exponent))), Set(kFloats, 1));
  // This polynomial approximates (log(1 + f) - f) / f^2 for f from sqrt(1/2) - 1 to sqrt(2) - 1.
  const auto pair = [&](float low, float high) HWY_ATTR { return MulAdd(f, Set(kFloats, high), Set(kFloats, low)); };
  const auto square = Mul(f, f);
  const auto low = MulAdd(square, pair(-0.250024908F, 0.199536123F), pair(-0.49999982F, 0.333342255F));
  const auto high = MulAdd(square, pair(-0.144418463F, 0.0873355127F), pair(-0.165523396F, 0.149793019F));
  const auto whole = MulAdd(ConvertTo(kFloats, exponent), Set(kFloats, std::numbers::ln2_v<float>), f);
  return MulAdd(square, MulAdd(Mul(square, square), high, low), whole);
}

void standardise(const ColumnView& column, size_t count, const NumberScale& given, const uint32_t* starts,
                 float* standardised, float* log_scaled, float* missing) {
  const NumberScale scale = given;  // A copy cannot alias the outputs, so it stays in registers.
  HWY_ALIGN std::array<float, kMaxBlockRows + kGranule> clipped;
  with_decoder(column, [=, kept = clipped.data()](auto decode) HWY_ATTR {
    for_placed_steps(count, starts, [=](auto step) HWY_ATTR __attribute__((always_inline)) {
      const size_t half = Lanes(kDoubles);
      const auto scaled = [&](size_t offset) HWY_ATTR {
        const auto x = decode(step.part(offset, half));
        return DemoteTo(kHalfFloats, Mul(Sub(x, Set(kDoubles, scale.origin)), Set(kDoubles, scale.unit)));
      };
      const auto both = Combine(kFloats, step.count > half ? scaled(half) : Zero(kHalfFloats), scaled(0));
      const auto absent = IsNaN(both);
      const auto v = Clamp(IfThenZeroElse(absent, both), Set(kFloats, scale.low), Set(kFloats, scale.high));
      step.store(IfThenZeroElse(absent, Sub(v, Set(kFloats, scale.shift))), kFloats, standardised);
      if (missing != nullptr) step.store(IfThenElseZero(absent, Set(kFloats, 1)), kFloats, missing);
      if (log_scaled != nullptr) Store(IfThenElse(absent, both, v), kFloats, kept + step.first);
    });
  });
  if (log_scaled == nullptr) return;
  // This is a separate loop, because each step of a fused loop would be too long for the CPU to overlap with the next.
  for_placed_steps(count, starts, [=, kept = clipped.data()](auto step) HWY_ATTR {
    const auto v = Load(kFloats, kept + step.first);
    const auto logarithm = CopySignToAbs(log_from_one(MulAdd(Abs(v), Set(kFloats, scale.knee), Set(kFloats, 1))), v);
    const auto term = MulSub(logarithm, Set(kFloats, scale.log_scaled_unit), Set(kFloats, scale.log_scaled_shift));
    step.store(IfThenZeroElse(IsNaN(v), term), kFloats, log_scaled);
  });
}

void exact_slots(const uint32_t* hashes, size_t count, const VocabularyView& given, const uint32_t* starts,
                 uint32_t* out) {
  const VocabularyView vocabulary = given;
  // Up to this vocabulary size, comparing with every key costs less than two gathers.
  constexpr uint32_t kMaxCompared = 20;
  if (vocabulary.size <= kMaxCompared) {
    for_placed_steps(count, starts, [=](auto step) HWY_ATTR {
      const auto hash = step.load(kWords, hashes);
      const auto key = Or(hash, Set(kWords, vocabulary.ignored_bits));
      auto slot = Set(kWords, kUnknownSlot);
      auto code = Set(kWords, kFirstKnownSlot - kUnknownSlot);
      for (uint32_t i = 0; i < vocabulary.size; ++i, code = Add(code, Set(kWords, 1))) {
        slot = Add(slot, IfThenElseZero(Eq(key, Set(kWords, vocabulary.keys[i])), code));
      }
      step.store(IfThenZeroElse(Eq(hash, Zero(kWords)), slot), kWords, out);
    });
    return;
  }
  // Each look-up has a loop of its own, since it takes its indices from memory.
  HWY_ALIGN std::array<uint32_t, kMaxBlockRows> room;
  uint32_t* const indices = room.data();
  const auto key_of = [=](auto step)
                          HWY_ATTR { return Or(step.load(kWords, hashes), Set(kWords, vocabulary.ignored_bits)); };
  for_steps(kWords, count, [=](auto step) HWY_ATTR {
    step.store(MulHigh(key_of(step), Set(kWords, vocabulary.buckets)), kWords, indices);
  });
  for_steps(kWords, count, [=](auto step) HWY_ATTR {
    const auto mixed =
        Mul(Xor(key_of(step), step.look_up(vocabulary.seeds, indices)), Set(kWords, VocabularyView::kMultiplier));
    step.store(MulHigh(mixed, Set(kWords, vocabulary.size)), kWords, indices);
  });
  for_placed_steps(count, starts, [=](auto step) HWY_ATTR {
    const auto hash = step.load(kWords, hashes);
    const auto place = step.load(kWords, indices);
    const auto known = Eq(step.look_up(vocabulary.keys, indices), key_of(step));
    const auto slot = IfThenElse(known, Add(place, Set(kWords, kFirstKnownSlot)), Set(kWords, kUnknownSlot));
    step.store(IfThenZeroElse(Eq(hash, Zero(kWords)), slot), kWords, out);
  });
}

void hashed_slots(const uint32_t* hashes, size_t count, uint32_t size, uint32_t ignored_bits, const uint32_t* starts,
                  uint32_t* out) {
  for_placed_steps(count, starts, [=](auto step) HWY_ATTR {
    const auto hash = step.load(kWords, hashes);
    const auto slot = Add(MulHigh(Or(hash, Set(kWords, ignored_bits)), Set(kWords, size - 1)), Set(kWords, 1));
    step.store(IfThenZeroElse(Eq(hash, Zero(kWords)), slot), kWords, out);
  });
}

void scatter(const void* cells, size_t count, const uint32_t* starts, void* out) {
  for_placed_steps(count, starts, [=](auto step) HWY_ATTR {
    step.store(step.load(kWords, static_cast<const uint32_t*>(cells)), kWords, static_cast<uint32_t*>(out));
  });
}

}  // namespace

void fill_cell_kernels(Kernels& kernels) {
  kernels.name = hwy::TargetName(HWY_TARGET);
  kernels.fuses_multiply_add = HWY_NATIVE_FMA != 0;
  kernels.spread_hashes = spread_hashes;
  kernels.spread_numbers = spread_numbers;
  kernels.canonicalise = canonicalise;
  kernels.range = range;
  kernels.narrow = narrow;
  kernels.take_words = take_words;
  kernels.widen = widen;
  kernels.hash_numbers = hash_numbers;
  kernels.hash_cells = hash_cells;
  kernels.sift = sift;
  kernels.standardise = standardise;
  kernels.exact_slots = exact_slots;
  kernels.hashed_slots = hashed_slots;
  kernels.scatter = scatter;
  kernels.finish_scatter = hwy::FlushStream;
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(fill_cell_kernels);

void detail::add_cell_kernels(Kernels& kernels) { HWY_DYNAMIC_DISPATCH(fill_cell_kernels)(kernels); }

}  // namespace headrace
#endif
