#include "kernels/multiplier.h"

#include <algorithm>

namespace headrace {

bool has_native_bf16() { return vector_kernels().multiply_bf16 != nullptr; }

void Multiplier::add_product(const MatrixView& a, const MatrixView& b, float* out) {
  if (precision_ == Precision::kBf16 && has_native_bf16()) {
    vector_kernels().multiply_bf16(a, b, out, b.columns, packed_operands_);
  } else {
    vector_kernels().multiply(rounded(a, rounded_operands_[0]), rounded(b, rounded_operands_[1]), out, b.columns);
  }
}

MatrixView Multiplier::rounded(const MatrixView& matrix, std::vector<float>& copy) const {
  if (precision_ == Precision::kFp32) return matrix;
  const size_t size = matrix.rows * matrix.columns;
  copy.resize(std::max(copy.size(), size));
  if (precision_ == Precision::kBf16) {
    std::transform(matrix.data, matrix.data + size, copy.data(), [](float x) { return from_bf16(to_bf16(x)); });
  } else {
    std::transform(matrix.data, matrix.data + size, copy.data(), [](float x) { return from_fp16(to_fp16(x)); });
  }
  return {copy.data(), matrix.rows, matrix.columns, matrix.row_step, matrix.column_step};
}

}  // namespace headrace
