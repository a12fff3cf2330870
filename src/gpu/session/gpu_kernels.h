// The kernels of the self-check. They use the rounding and the atomic sums that the learners use.
#pragma once

#include "gpu/gpu_kernels.h"

namespace headrace {

/// Copies each number into a matrix, which rounds it to that matrix's precision.
struct RoundInto {
  const float* numbers;
  Matrix out;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { out.set(i / out.columns, i % out.columns, numbers[i]); }
};

/// Adds each number to the sum of its slot.
struct SumBySlot {
  const float* numbers;
  const uint32_t* slots;
  FixedSum* sums;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { sums[slots[i]].add(numbers[i]); }
};

/// Moves each sum into its total.
struct TakeSums {
  FixedSum* sums;
  double* totals;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { totals[i] = sums[i].take(); }
};

HEADRACE_GPU_KERNEL(RoundInto);
HEADRACE_GPU_KERNEL(SumBySlot);
HEADRACE_GPU_KERNEL(TakeSums);

}  // namespace headrace
