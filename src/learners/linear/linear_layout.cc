#include "learners/linear/linear_layout.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace headrace {
namespace {

/// Neighbouring rows often share a slot. Counting them in separate lanes keeps one from waiting for the other's store.
template <size_t kLanes>
void histogram(const uint32_t* slots, const float* gradients, size_t rows, size_t size, float* out) {
  std::array<float, kSmallTermSize * kLanes> lanes;
  std::fill_n(lanes.begin(), size * kLanes, 0.0F);
  size_t row = 0;
  for (; row + 8 <= rows; row += 8) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) lanes[slots[row + i] * kLanes + i % kLanes] += gradients[row + i];
  }
  for (; row < rows; ++row) lanes[slots[row] * kLanes] += gradients[row];
  for (size_t slot = 0; slot < size; ++slot) {
    out[slot] = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) out[slot] += lanes[slot * kLanes + lane];
  }
}

}  // namespace

LinearLayout::LinearLayout(FeatureShape shape, size_t outputs) : shape_(std::move(shape)), outputs_(outputs) {
  const auto add = [&](Term::Kind kind, size_t index, size_t size) {
    terms_.push_back({kind, index, output_size_, size});
    output_size_ += size;
  };
  add(Term::Kind::kBias, 0, 1);
  for (size_t i = 0; i < shape_.dense; i += kDenseTermSize)
    add(Term::Kind::kDense, i, std::min(kDenseTermSize, shape_.dense - i));
  for (size_t i = 0; i < shape_.tables.size(); ++i) add(Term::Kind::kTable, i, shape_.tables[i]);
  for (size_t i = 0; i < shape_.sparse.size(); ++i) add(Term::Kind::kSparse, i, shape_.sparse[i]);
  for (size_t i = 0; i < shape_.crosses.size(); ++i) add(Term::Kind::kCross, i, shape_.crosses[i].slots);
}

void LinearLayout::add_margins(const Kernels& kernels, const Term& term, const Features& rows, const float* weights,
                               size_t step, float* margins) const {
  if (term.kind == Term::Kind::kBias) {
    std::for_each_n(margins, rows.rows, [bias = *weights](float& margin) { margin += bias; });
  } else if (term.kind == Term::Kind::kDense) {
    kernels.dense_margins(dense_view(term, rows), weights, step, margins);
  } else if (term.kind == Term::Kind::kTable) {
    kernels.table_margins(rows.slot_column(term.index), rows.rows, weights, step, term.size, margins);
  } else if (term.kind == Term::Kind::kSparse) {
    constexpr size_t kRowsAhead = 3;
    const SparseCell* cells = rows.sparse_column(term.index);
    for (size_t row = 0; row < rows.rows; ++row) {
      const bool prefetches = term.size > kSmallTermSize && row + kRowsAhead < rows.rows;
      const SparseCell ahead = prefetches ? cells[row + kRowsAhead] : SparseCell();
      for (const SparseValue& item : ahead) __builtin_prefetch(weights + item.hash * step);
      float sum = 0;
      for (const SparseValue& item : cells[row]) sum += weights[item.hash * step] * item.value;
      margins[row] += sum;
    }
  } else {
    for_each_value(term, rows,
                   [=](size_t row, size_t weight, float value) { margins[row] += weights[weight * step] * value; });
  }
}

void sum_gradients(const Kernels& kernels, const Term& term, const Features& rows, const float* gradients, float* out) {
  if (term.kind == Term::Kind::kDense) {
    kernels.dense_gradients(LinearLayout::dense_view(term, rows), gradients, out);
  } else if (term.kind == Term::Kind::kBias) {
    std::array<float, 16> lanes{};
    size_t row = 0;
    for (; row + lanes.size() <= rows.rows; row += lanes.size()) {
      for (size_t i = 0; i < lanes.size(); ++i) lanes[i] += gradients[row + i];
    }
    *out = 0;
    for (; row < rows.rows; ++row) *out += gradients[row];
    for (const float lane : lanes) *out += lane;
  } else if (term.size <= 64) {
    histogram<8>(rows.slot_column(term.index), gradients, rows.rows, term.size, out);
  } else {
    histogram<2>(rows.slot_column(term.index), gradients, rows.rows, term.size, out);
  }
}

}  // namespace headrace
