#include "kernels/simd/vector_kernels.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <map>
#include <string>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

Kernels make_kernels(bool has_bf16, bool prefers_amx) {
  Kernels kernels{};
  detail::add_cell_kernels(kernels);
  detail::add_learning_kernels(kernels);
  detail::add_matrix_kernels(kernels);
  detail::add_sort_kernels(kernels);
  detail::add_tree_kernels(kernels);
  if (has_bf16) detail::add_bf16_kernels(kernels, prefers_amx);
  return kernels;
}

Kernels allowed_kernels() {
  const char* variable = std::getenv("HEADRACE_INSTRUCTIONS");
  const std::string limit = variable != nullptr ? variable : "";
  if (limit.empty()) return make_kernels(/*has_bf16=*/true, /*prefers_amx=*/true);
  static const std::map<std::string, int64_t> kTargets{{"avx512", HWY_AVX3}, {"avx2", HWY_AVX2}, {"sse4", HWY_SSE4}};
  if (!kTargets.contains(limit)) {
    throw Error(ErrorKind::kUsage, "bad_option", "HEADRACE_INSTRUCTIONS is " + quote(limit),
                "Set it to avx512, avx2 or sse4, or leave it unset.");
  }
  hwy::DisableTargets(kTargets.at(limit) - 1);  // The better a target, the lower its bit.
  return make_kernels(/*has_bf16=*/false, /*prefers_amx=*/false);
}

}  // namespace

const Kernels& vector_kernels() {
  static const Kernels kKernels = allowed_kernels();
  return kKernels;
}

std::vector<const Kernels*> all_vector_kernels() {
  static std::map<int64_t, Kernels> by_target;
  std::vector<const Kernels*> tables;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    // Only the best target takes AMX, so that the other bf16 product is among them too.
    by_target[target] = make_kernels(/*has_bf16=*/true, /*prefers_amx=*/tables.empty());
    tables.push_back(&by_target[target]);
  }
  hwy::SetSupportedTargetsForTest(0);
  return tables;
}

}  // namespace headrace
