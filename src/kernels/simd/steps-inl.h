// The vector loops from which the SIMD kernels are built. Highway includes this file once for each instruction set.
#if defined(HEADRACE_SIMD_STEPS) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_SIMD_STEPS
#undef HEADRACE_SIMD_STEPS
#else
#define HEADRACE_SIMD_STEPS
#endif

#include <hwy/highway.h>

#include <array>

#include "kernels/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using namespace hn;  // NOLINT(google-build-using-namespace): nearly every word below is one of its operations.

inline constexpr CappedTag<float, kGranule> kFloats;
inline constexpr RebindToUnsigned<decltype(kFloats)> kWords;
inline constexpr RebindToSigned<decltype(kFloats)> kInts;
inline constexpr ScalableTag<double> kDoubles;
inline constexpr Rebind<float, decltype(kDoubles)> kHalfFloats;
inline constexpr Rebind<int32_t, decltype(kDoubles)> kHalfInts;

template <class V>
HWY_INLINE V mix(V x) {
  const DFromV<V> d;
  x = Mul(Xor(x, ShiftRight<16>(x)), Set(d, kMixFirst));
  x = Mul(Xor(x, ShiftRight<15>(x)), Set(d, kMixSecond));
  return Xor(x, ShiftRight<16>(x));
}

#if HWY_TARGET <= HWY_AVX2
template <class D>
HWY_INLINE VFromD<D> load_each(D d, const TFromD<D>* table, const uint32_t* at, size_t stride) {
  if constexpr (MaxLanes(D()) == 4) {
    return Dup128VecFromValues(d, table[at[0] * stride], table[at[1] * stride], table[at[2] * stride],
                               table[at[3] * stride]);
  } else {
    const Half<D> half;
    return Combine(d, load_each(half, table, at + Lanes(half), stride), load_each(half, table, at, stride));
  }
}
#endif

/// One vector of a loop. The last step may be partial, but runs the same arithmetic, so a row's position never changes
/// its result. With kStreams, stores bypass the CPU caches.
template <bool kPartial, bool kStreams = false>
struct Step {
  size_t first;
  size_t count;
  size_t place = first;  ///< The offset at which the results are stored.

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
    if constexpr (kStreams) {
      Stream(v, d, to + place);
    } else if constexpr (kPartial) {
      StoreN(v, d, to + place, count);
    } else {
      StoreU(v, d, to + place);
    }
  }
  /// Returns the part of this step that starts at lane `offset` and has up to `max_lanes` lanes. `offset` must be less
  /// than `count`.
  [[nodiscard]] HWY_INLINE Step part(size_t offset, size_t max_lanes) const {
    return {first + offset, std::min(count - offset, max_lanes)};
  }
  /// Returns table[indices[i] * stride] for each lane i. `stride` must be a power of two.
  template <class Cell>
  HWY_INLINE auto look_up(const Cell* table, const uint32_t* indices, size_t stride = 1) const {
    const Rebind<Cell, decltype(kFloats)> d;
#if HWY_TARGET <= HWY_AVX2  // x86's gathers take up to twice as long as a load for each lane.
    if constexpr (!kPartial) return load_each(d, table, indices + first, stride);
#endif
    return GatherIndex(d, table, BitCast(kInts, ShiftLeftSame(load(kWords, indices), std::countr_zero(stride))));
  }
};

template <class D, class Body>
HWY_INLINE void for_steps(D d, size_t count, Body body) {
  size_t first = 0;
  for (; first + Lanes(d) <= count; first += Lanes(d)) body(Step<false>{first, Lanes(d)});
  if (first < count) body(Step<true>{first, count - first});
}

/// `kSums` sums of floats, each kept in kGranule lanes whatever the vectors' width. So every instruction set adds the
/// same numbers in the same order.
template <size_t kSums>
class LaneSums {
 public:
  using Vectors = std::array<VFromD<decltype(kFloats)>, kSums>;

  /// Calls `add(step, sums)` for each step of `count` cells. Lanes past the end must add zero.
  template <class Add>
  HWY_INLINE static std::array<float, kSums> over(size_t count, Add add) {
    std::array<Vectors, kParts> parts;
    for (Vectors& sums : parts) sums.fill(Zero(kFloats));
    size_t first = 0;
    for (; first + kGranule <= count; first += kGranule) {
      for (size_t p = 0; p < kParts; ++p) add(Step<false>{first + p * kLanes, kLanes}, parts[p]);
    }
    for (size_t p = 0; p < kParts; ++p, first += kLanes) {
      if (first < count) add(Step<true>{first, std::min(kLanes, count - first)}, parts[p]);
    }
    std::array<float, kSums> totals;
    for (size_t s = 0; s < kSums; ++s) {
      std::array<float, kGranule> lanes;
      for (size_t p = 0; p < kParts; ++p) StoreU(parts[p][s], kFloats, &lanes[p * kLanes]);
      for (size_t half = kGranule / 2; half > 0; half /= 2) {
        for (size_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
      }
      totals[s] = lanes[0];
    }
    return totals;
  }

 private:
  static constexpr size_t kLanes = MaxLanes(kFloats);
  static constexpr size_t kParts = kGranule / kLanes;
};

/// Like `for_steps` for 4-byte cells, but places the results at `starts`, as kernels.h describes. Streaming each result
/// as it is made lets the arithmetic overlap with the writes to memory.
template <class Body>
HWY_INLINE void for_placed_steps(size_t count, const uint32_t* starts, Body body) {
  const size_t lanes = Lanes(kWords);
  size_t first = 0;
  for (; starts != nullptr && first + kGranule <= count; first += kGranule) {
    for (size_t i = 0; i < kGranule; i += lanes)
      body(Step<false, true>{first + i, lanes, starts[first / kGranule] + i});
  }
  size_t place = starts != nullptr && first < count ? starts[first / kGranule] : first;
  for (; first + lanes <= count; first += lanes, place += lanes) body(Step<false>{first, lanes, place});
  if (first < count) body(Step<true>{first, count - first, place});
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
