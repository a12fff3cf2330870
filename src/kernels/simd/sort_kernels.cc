// Highway's vectorised quicksort, for integers. Highway compiles this file once for each instruction set.
#include "kernels/simd/vector_kernels.h"

#define VQSORT_ONLY_STATIC 1  // It needs no library of its own.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/sort_kernels.cc"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/contrib/sort/vqsort-inl.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

void sort_integers(uint64_t* keys, size_t count) {
  hwy::HWY_NAMESPACE::VQSortStatic(keys, count, hwy::SortAscending());
}

void partition_integers(uint64_t* keys, size_t count, size_t low) {
  hwy::HWY_NAMESPACE::VQSelectStatic(keys, count, low, hwy::SortAscending());
}

}  // namespace

void fill_sort_kernels(Kernels& kernels) {
  kernels.sort_integers = sort_integers;
  kernels.partition_integers = partition_integers;
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(fill_sort_kernels);

void detail::add_sort_kernels(Kernels& kernels) { HWY_DYNAMIC_DISPATCH(fill_sort_kernels)(kernels); }

}  // namespace headrace
#endif
