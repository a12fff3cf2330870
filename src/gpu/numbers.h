// The number types that GPU kernels use: a deterministic sum and a matrix.
#pragma once

#include <cmath>
#include <cstddef>

#include "kernels/precision.h"

namespace headrace {

/// A sum in fixed point. Threads may add to it in any order, and it comes out the same.
struct FixedSum {
  static constexpr float kOne = 0x1p28F;
  static constexpr float kLargestTerm = 0x1p30F;

  unsigned long long units;

  /// Adds `term`. With `marks`, it adds one unit more, so that a sum of squares is never zero after an addition.
  HEADRACE_ANYWHERE void add(float term, bool marks = false) {
    const float bounded = std::fmin(std::fmax(term, -kLargestTerm), kLargestTerm);
    const auto added = static_cast<unsigned long long>(std::llrint(bounded * kOne) + (marks ? 1 : 0));
#ifdef __CUDA_ARCH__
    atomicAdd(&units, added);
#else
    units += added;
#endif
  }

  /// Returns the sum and resets it to zero. No other thread may use the sum meanwhile.
  HEADRACE_ANYWHERE double take() {
    const auto taken = static_cast<long long>(units);
    units = 0;
    return static_cast<double>(taken) / kOne;
  }

  /// Works like `take`, but atomically: if several threads call it at once, one gets the sum and the others get zero.
  HEADRACE_ANYWHERE double claim() {
#ifdef __CUDA_ARCH__
    return FixedSum{atomicExch(&units, 0)}.take();
#else
    return take();
#endif
  }
};

/// A view of a matrix in a GPU's memory, in row-major order or, if it is transposed, in column-major order.
struct Matrix {
  void* data = nullptr;
  Precision precision = Precision::kFp32;
  size_t rows = 0;
  size_t columns = 0;
  size_t step = 0;  ///< The stride between rows or, if the matrix is transposed, between columns.
  bool is_transposed = false;

  [[nodiscard]] static Matrix of(const float* data, size_t rows, size_t columns, size_t step = 0) {
    return {const_cast<float*>(data), Precision::kFp32, rows, columns, step != 0 ? step : columns};
  }
  [[nodiscard]] static constexpr size_t cell_bytes(Precision precision) {
    return precision == Precision::kFp32 ? 4 : 2;
  }

  [[nodiscard]] Matrix transposed() const { return {data, precision, columns, rows, step, !is_transposed}; }
  [[nodiscard]] Matrix slice(size_t first_row, size_t count) const {
    return {static_cast<std::byte*>(data) + at(first_row, 0) * cell_bytes(precision),
            precision,
            count,
            columns,
            step,
            is_transposed};
  }

  [[nodiscard]] HEADRACE_ANYWHERE size_t at(size_t row, size_t column) const {
    return is_transposed ? column * step + row : row * step + column;
  }
  [[nodiscard]] HEADRACE_ANYWHERE float get(size_t row, size_t column) const {
    if (precision == Precision::kFp32) return static_cast<const float*>(data)[at(row, column)];
    const uint16_t code = static_cast<const uint16_t*>(data)[at(row, column)];
    return precision == Precision::kBf16 ? from_bf16(code) : from_fp16(code);
  }
  HEADRACE_ANYWHERE void set(size_t row, size_t column, float value) const {
    if (precision == Precision::kFp32) {
      static_cast<float*>(data)[at(row, column)] = value;
    } else {
      static_cast<uint16_t*>(data)[at(row, column)] = precision == Precision::kBf16 ? to_bf16(value) : to_fp16(value);
    }
  }
};

}  // namespace headrace
