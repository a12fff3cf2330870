#pragma once

#include <array>
#include <vector>

#include "kernels/kernels.h"
#include "kernels/precision.h"

namespace headrace {

/// Whether products in bf16 use instructions that are made for it, and so are faster than those in fp32.
[[nodiscard]] bool has_native_bf16();

/// Makes the matrix products of training. It rounds the operands to a precision, and sums in fp32. Use one for each
/// thread.
class Multiplier {
 public:
  explicit Multiplier(Precision precision) : precision_(precision) {}

  /// Adds the product of `a` and `b` to the row-major matrix `out`. Both operands must be contiguous.
  void add_product(const MatrixView& a, const MatrixView& b, float* out);

 private:
  [[nodiscard]] MatrixView rounded(const MatrixView& matrix, std::vector<float>& copy) const;

  Precision precision_;
  std::array<std::vector<float>, 2> rounded_operands_;
  std::vector<std::byte> packed_operands_;
};

}  // namespace headrace
