// The SIMD kernels for the learners' arithmetic. Highway compiles this file once for each instruction set.
#include <array>

#include "kernels/simd/vector_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/learning_kernels.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>

#include "kernels/simd/steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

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
    const std::array sums = LaneSums<4>::over(dense.rows, [&](auto step, auto& partial) HWY_ATTR {
      const auto g = step.load(kFloats, gradients);
      for (size_t i = 0; i < 4; ++i) partial[i] = MulAdd(step.load(kFloats, x[i]), g, partial[i]);
    });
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
  for_steps(kFloats, count - r, [=](auto step) HWY_ATTR {
    const auto weight = step.look_up(weights, slots + r, weight_step);
    step.store(Add(step.load(kFloats, margins + r), weight), kFloats, margins + r);
  });
}

void table_update(const uint32_t* slots, size_t count, size_t upcoming, const float* gradients, float rate, float prior,
                  Weight* table) {
  // A slot may repeat, so sums and values change one row at a time, and only the steps between are taken in vectors.
  // One run's sums grow while the run before it moves its values, so a slot that repeats makes them wait only once.
  constexpr size_t kRun = 64;
  HWY_ALIGN std::array<float, kRun> steps;
  size_t waiting = 0;
  for (size_t first = 0; first < count; first += kRun) {
    const size_t run = std::min(kRun, count - first);
    const uint32_t* own = slots + first;
    const uint32_t* earlier = own - waiting;
    const float* own_gradients = gradients + first;
    const uint32_t* ahead = first + 2 * kRun <= count ? own + kRun : own;
    const uint32_t* next_batch = first + run <= upcoming ? own + count : nullptr;
    for (size_t i = 0; i < run; ++i) {
      hwy::Prefetch(table + ahead[i]);
      if (next_batch != nullptr) __builtin_prefetch(table + next_batch[i], 0, 2);
      if (waiting > 0) table[earlier[i]].value -= steps[i];
      steps[i] = table[own[i]].sum += own_gradients[i] * own_gradients[i];
    }
    for (size_t i = run; i < waiting; ++i) table[earlier[i]].value -= steps[i];
    for_steps(kFloats, run, [&](auto step) HWY_ATTR {
      const auto sum = Add(step.load(kFloats, steps.data()), Set(kFloats, prior));
      step.store(Div(Mul(step.load(kFloats, own_gradients), Set(kFloats, rate)), Sqrt(sum)), kFloats, steps.data());
    });
    waiting = run;
  }
  for (size_t i = 0; i < waiting; ++i) table[slots[count - waiting + i]].value -= steps[i];
}

template <class AnyStep, class V>
HWY_INLINE void add_in_fixed_point(AnyStep step, V margins, uint32_t* sums) {
  const auto limit = Set(kFloats, kMaxPartialMargin);
  const auto fixed = NearestInt(Mul(Clamp(margins, Neg(limit), limit), Set(kFloats, kFixedOne)));
  step.store(Add(step.load(kWords, sums), BitCast(kWords, fixed)), kWords, sums);
}

void add_fixed(float* margins, size_t count, uint32_t* sums) {
  for_steps(kFloats, count, [=](auto step) HWY_ATTR {
    add_in_fixed_point(step, step.load(kFloats, margins), sums);
    step.store(Zero(kFloats), kFloats, margins);
  });
}

void add_table_fixed(const uint32_t* slots, size_t count, const Weight* table, uint32_t* sums) {
  for_steps(kFloats, count,
            [=](auto step) HWY_ATTR { add_in_fixed_point(step, step.look_up(&table->value, slots, 2), sums); });
}

void scale_values(const SparseValue* values, size_t count, float factor, uint32_t* slots, float* amounts) {
  const size_t lanes = Lanes(kWords);
  // Every vector is taken as a partial one, since a text has few values, and a branch on its length is a guess.
  for (size_t first = 0; first < count; first += lanes) {
    const auto* words = reinterpret_cast<const uint32_t*>(values + first);
    const size_t left = count - first;
    const size_t in_front = std::min(2 * left, lanes);
    const auto front = LoadN(kWords, words, in_front);
    const auto back = LoadN(kWords, words + in_front, 2 * left - in_front);
    StoreN(ConcatEven(kWords, back, front), kWords, slots + first, left);
    StoreN(Mul(Set(kFloats, factor), BitCast(kFloats, ConcatOdd(kWords, back, front))), kFloats, amounts + first, left);
  }
}

size_t split_amounts(const SlotAmounts& list, uint32_t pivot, const SlotAmounts& high) {
  const SlotAmounts from = list;
  const SlotAmounts to = high;
  size_t low = 0;
  for_steps(kWords, from.size, [&](auto step) HWY_ATTR {
    const auto is_low = step.within(kWords, Lt(step.load(kWords, from.slots), Set(kWords, pivot)));
    const auto split = [&]<class D>(D d, TFromD<D>* cells, TFromD<D>* high_cells) HWY_ATTR {
      const auto values = step.load(d, cells);
      StoreU(CompressNot(values, RebindMask(d, is_low)), d, high_cells + step.first - low);
      // This overwrites only cells that have been read.
      decltype(step){low, step.count}.store(Compress(values, RebindMask(d, is_low)), d, cells);
    };
    split(kWords, from.slots, to.slots);
    split(kFloats, from.amounts, to.amounts);
    low += CountTrue(kWords, is_low);
  });
  return low;
}

/// Returns exp(x) for x <= 0. It clamps x at -40 to stay out of the denormal range, where arithmetic is slow.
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
  return LaneSums<1>::over(count, [&](auto step, auto& loss) HWY_ATTR {
    const auto m = step.load(kFloats, margins);
    const auto y = step.load(kFloats, labels);
    const auto w = step.load(kFloats, weights);
    const auto small = exp_of_negative(Neg(Abs(m)));
    const auto probability = Div(IfNegativeThenElse(m, small, one), Add(one, small));
    step.store(Mul(w, Sub(probability, y)), kFloats, gradients);
    loss[0] = MulAdd(w, Add(Log1p(kFloats, small), NegMulAdd(m, y, ZeroIfNegative(m))), loss[0]);
  })[0];
}

void adam(const AdamStep& adam_step, const float* gradients, size_t count, float* first, float* second,
          float* weights) {
  const auto times = [](auto x, float factor) HWY_ATTR { return Mul(x, Set(kFloats, factor)); };
  const auto flushed = [](auto x)
                           HWY_ATTR { return IfThenZeroElse(Lt(Abs(x), Set(kFloats, AdamStep::kMinMagnitude)), x); };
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
    step.store(Zero(kFloats), kFloats, distances);
  });
  // A column's coordinates of few centres fit in one vector, and a shuffle is much faster than a gather.
  const bool has_few_centres = scores.rows <= Lanes(kFloats);
  const auto columns = Set(kInts, static_cast<int32_t>(points.columns));
  const auto few_starts = Mul(Min(Iota(kInts, 0), Set(kInts, static_cast<int32_t>(scores.rows - 1))), columns);
  for (size_t c = 0; c < points.columns; ++c) {
    const auto few = GatherIndex(kFloats, centres + c, few_starts);
    for_steps(kFloats, points.rows, [=, cells = points.data + c * points.stride](auto step) HWY_ATTR {
      const auto index = BitCast(kInts, step.load(kWords, best));
      const auto centre = has_few_centres ? TableLookupLanes(few, IndicesFromVec(kFloats, index))
                                          : GatherIndex(kFloats, centres + c, Mul(index, columns));
      const auto gap = Sub(step.load(kFloats, cells), centre);
      step.store(MulAdd(gap, gap, step.load(kFloats, distances)), kFloats, distances);
    });
  }
}

}  // namespace

void fill_learning_kernels(Kernels& kernels) {
  kernels.dense_margins = dense_margins;
  kernels.dense_gradients = dense_gradients;
  kernels.table_margins = table_margins;
  kernels.table_update = table_update;
  kernels.add_fixed = add_fixed;
  kernels.add_table_fixed = add_table_fixed;
  kernels.scale_values = scale_values;
  kernels.split_amounts = split_amounts;
  kernels.exponentiate = exponentiate;
  kernels.logistic = logistic;
  kernels.adam = adam;
  kernels.nearest = nearest;
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(fill_learning_kernels);

void detail::add_learning_kernels(Kernels& kernels) { HWY_DYNAMIC_DISPATCH(fill_learning_kernels)(kernels); }

}  // namespace headrace
#endif
