#include "kernels/multiplier.h"

#include <algorithm>

namespace headrace {

namespace {

/// Returns whether small products in bf16 equal those in fp32, in each layout.
bool passes_check(const Kernels& kernels) {
  constexpr size_t kSide = 37;
  std::vector<float> cells(kSide * kSide);
  for (size_t i = 0; i < cells.size(); ++i) cells[i] = static_cast<float>(i * 7 % 11);  // Exact in bf16.
  const MatrixView plain = MatrixView::of(cells.data(), kSide, kSide);
  std::vector<float> wanted(cells.size());
  std::vector<float> found(cells.size());
  std::vector<std::byte> scratch;
  for (const MatrixView& a : {plain, plain.transposed()}) {
    for (const MatrixView& b : {plain, plain.transposed()}) {
      kernels.multiply(a, b, wanted.data(), kSide);
      kernels.multiply_bf16(a, b, found.data(), kSide, scratch);
    }
  }
  return found == wanted;
}

}  // namespace

bool has_native_bf16() {
  static const bool kWorks = vector_kernels().multiply_bf16 != nullptr && passes_check(vector_kernels());
  return kWorks;
}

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
