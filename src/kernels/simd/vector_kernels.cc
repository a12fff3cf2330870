#include "kernels/simd/vector_kernels.h"

#include <hwy/targets.h>

#include <map>

namespace headrace {
namespace {

Kernels make_kernels(bool prefers_amx) {
  Kernels kernels{};
  detail::add_cell_kernels(kernels);
  detail::add_learning_kernels(kernels);
  detail::add_matrix_kernels(kernels);
  detail::add_sort_kernels(kernels);
  detail::add_tree_kernels(kernels);
  detail::add_bf16_kernels(kernels, prefers_amx);
  return kernels;
}

}  // namespace

const Kernels& vector_kernels() {
  static const Kernels kKernels = make_kernels(/*prefers_amx=*/true);
  return kKernels;
}

std::vector<const Kernels*> all_vector_kernels() {
  static std::map<int64_t, Kernels> by_target;
  std::vector<const Kernels*> tables;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    // Only the best target takes AMX, so that the other bf16 product is among them too.
    by_target[target] = make_kernels(/*prefers_amx=*/tables.empty());
    tables.push_back(&by_target[target]);
  }
  hwy::SetSupportedTargetsForTest(0);
  return tables;
}

}  // namespace headrace
