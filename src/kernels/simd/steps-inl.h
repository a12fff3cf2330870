// The loops that kernels are written with. Highway includes this once for each instruction set.
#if defined(HEADRACE_SIMD_STEPS) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_SIMD_STEPS
#undef HEADRACE_SIMD_STEPS
#else
#define HEADRACE_SIMD_STEPS
#endif

#include <hwy/highway.h>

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

/// A step of a loop. The last may be partial, and runs the same arithmetic, so a row's place never changes its result.
template <bool kPartial, bool kStreams = false>
struct Step {
  size_t first;
  size_t count;
  size_t place = first;  ///< Of the results.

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
    kStreams ? Stream(v, d, to + place) : kPartial ? StoreN(v, d, to + place, count) : StoreU(v, d, to + place);
  }
  /// The step's lanes from `offset`, which must be less than `count`, up to `most` of them.
  [[nodiscard]] HWY_INLINE Step part(size_t offset, size_t most) const {
    return {first + offset, std::min(count - offset, most)};
  }
  /// table[indices[i] * stride] for each lane i.
  HWY_INLINE auto look_up(const float* table, const uint32_t* indices, size_t stride) const {
#if HWY_TARGET == HWY_AVX2  // Its gather is slower than eight loads, most of all where they miss the cache.
    if constexpr (!kPartial) {
      const auto four = [=](const uint32_t* at) HWY_ATTR {
        return Dup128VecFromValues(kHalfFloats, table[at[0] * stride], table[at[1] * stride], table[at[2] * stride],
                                   table[at[3] * stride]);
      };
      return Combine(kFloats, four(indices + first + 4), four(indices + first));
    }
#endif
    return GatherIndex(kFloats, table, BitCast(kInts, ShiftLeftSame(load(kWords, indices), std::countr_zero(stride))));
  }
};

template <class D, class Body>
HWY_INLINE void for_steps(D d, size_t count, Body body) {
  size_t first = 0;
  for (; first + Lanes(d) <= count; first += Lanes(d)) body(Step<false>{first, Lanes(d)});
  if (first < count) body(Step<true>{first, count - first});
}

/// Steps of 4-byte cells, whose results go to `starts` as kernels.h says. Streaming them as they are made lets the
/// arithmetic run while memory takes the last ones.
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
