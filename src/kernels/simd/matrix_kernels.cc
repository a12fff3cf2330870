// The matrix product in fp32. Highway compiles this file once for each instruction set.
#include <array>

#include "kernels/simd/vector_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/matrix_kernels.cc"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include "kernels/simd/steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

/// A tile of the product is two vectors wide, and has as many rows as the registers have room for.
constexpr size_t kTileColumns = 2 * MaxLanes(kFloats);
constexpr size_t kTileRows = HWY_ARCH_X86 && HWY_TARGET >= HWY_AVX2 ? 6 : 8;
/// A panel is the part of `b` that a column of tiles reads. At 16 KiB, it stays in the first-level cache.
constexpr size_t kPanelRows = 4096 / kTileColumns;
/// With fewer rows in `a`, copying the panels costs more than it saves.
constexpr size_t kMinRowsForPanels = 24;

/// Adds kRows rows and kVectors vectors of the product to `out`. The sums stay in registers meanwhile.
template <size_t kRows, size_t kVectors, class AnyStep>
HWY_INLINE void multiply_tile(const MatrixView& a, size_t row, const MatrixView& b, AnyStep step, float* out,
                              size_t out_step) {
  const size_t lanes = Lanes(kFloats);
  std::array<std::array<VFromD<decltype(kFloats)>, kVectors>, kRows> sums;
  out += row * out_step;
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t v = 0; v < kVectors; ++v) sums[i][v] = step.load(kFloats, out + i * out_step + v * lanes);
  }
  const float* left = a.data + row * a.row_step;
  const float* right = b.data;
  for (size_t k = 0; k < a.columns; ++k, left += a.column_step, right += b.row_step) {
    std::array<VFromD<decltype(kFloats)>, kVectors> terms;
    for (size_t v = 0; v < kVectors; ++v) terms[v] = step.load(kFloats, right + v * lanes);
    for (size_t i = 0; i < kRows; ++i) {
      const auto factor = Set(kFloats, left[i * a.row_step]);
      for (size_t v = 0; v < kVectors; ++v) sums[i][v] = MulAdd(factor, terms[v], sums[i][v]);
    }
  }
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t v = 0; v < kVectors; ++v) step.store(sums[i][v], kFloats, out + i * out_step + v * lanes);
  }
}

/// Computes the rows of the product from `row` on, kRows at a time. Returns the first row that is left over.
template <size_t kRows>
HWY_NOINLINE size_t multiply_rows(MatrixView a, size_t row, MatrixView b, float* out, size_t out_step) {
  const size_t lanes = Lanes(kFloats);
  for (; row + kRows <= a.rows; row += kRows) {
    size_t first = 0;
    for (; first + 2 * lanes <= b.columns; first += 2 * lanes)
      multiply_tile<kRows, 2>(a, row, b, Step<false>{first, lanes}, out, out_step);
    for (; first < b.columns; first += lanes)
      multiply_tile<kRows, 1>(a, row, b, Step<true>{first, std::min(lanes, b.columns - first)}, out, out_step);
  }
  return row;
}

/// Copies `part`, which has at most kTileColumns columns, into the rows of `panel`.
void fill_panel(const MatrixView& part, float* HWY_RESTRICT panel) {
  if (part.column_step == 1 && part.columns == kTileColumns) {
    for (size_t r = 0; r < part.rows; ++r)
      hwy::CopyBytes<kTileColumns * sizeof(float)>(part.data + r * part.row_step, panel + r * kTileColumns);
    return;
  }
  for (size_t c = 0; c < part.columns; ++c) {
    const float* column = part.data + c * part.column_step;
    for (size_t r = 0; r < part.rows; ++r) panel[r * kTileColumns + c] = column[r * part.row_step];
  }
}

void multiply(const MatrixView& a, const MatrixView& b, float* out, size_t out_step) {
  if (a.rows < kMinRowsForPanels && b.column_step == 1) {
    multiply_rows<1>(a, multiply_rows<4>(a, 0, b, out, out_step), b, out, out_step);
    return;
  }
  HWY_ALIGN std::array<float, kPanelRows * kTileColumns> panel;
  const size_t parts = (b.rows + kPanelRows - 1) / kPanelRows;
  for (size_t part = 0; part < parts; ++part) {
    const size_t k = b.rows * part / parts;
    const size_t depth = b.rows * (part + 1) / parts - k;
    const MatrixView left = a.part(0, k, a.rows, depth);
    for (size_t column = 0; column < b.columns; column += kTileColumns) {
      const size_t width = std::min(kTileColumns, b.columns - column);
      fill_panel(b.part(k, column, depth, width), panel.data());
      const MatrixView right{panel.data(), depth, width, kTileColumns, 1};
      size_t row = multiply_rows<kTileRows>(left, 0, right, out + column, out_step);
      row = multiply_rows<4>(left, row, right, out + column, out_step);
      multiply_rows<1>(left, row, right, out + column, out_step);
    }
  }
}

}  // namespace

void fill_matrix_kernels(Kernels& kernels) { kernels.multiply = multiply; }

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(fill_matrix_kernels);

void detail::add_matrix_kernels(Kernels& kernels) { HWY_DYNAMIC_DISPATCH(fill_matrix_kernels)(kernels); }

}  // namespace headrace
#endif
