// Features are rows after the transforms, in the layout that learners and the predictor read.
#pragma once

#include <span>
#include <vector>

#include <algorithm>
#include "base/anywhere.h"
#include "data/cells.h"
#include "data/schema.h"
#include "runtime/os/pages.h"

namespace headrace {

/// One side of a feature cross: a dense, a categorical or a sparse feature.
struct Factor {
  CellKind kind = CellKind::kNumber;
  uint32_t index = 0;

  auto operator<=>(const Factor&) const = default;
  void fields(auto& archive) { archive(kind, index); }
};

/// A feature cross: the hashed products of two features. They are computed when needed, and never stored.
struct Cross {
  Factor left;
  Factor right;
  uint32_t slots = 0;

  void fields(auto& archive) { archive(left, right, slots); }
};

/// How many features of each kind a row has. A slot is an index into a feature's table of weights.
struct FeatureShape {
  size_t dense = 0;
  std::vector<uint32_t> tables;  ///< The number of slots of each categorical feature.
  std::vector<uint32_t> sparse;  ///< The number of slots of each sparse feature.
  std::vector<Cross> crosses;
  /// For each number, the dense feature that spreads its values most evenly: its logarithm, if it has one.
  std::vector<uint32_t> spread_numbers;

  /// Returns the size of a row in a FeatureBuffer, in 4-byte words, without its sparse values.
  [[nodiscard]] size_t row_words() const { return dense + tables.size() + 4 * sparse.size() + 2; }
};

/// One row's values of a sparse feature. Here the `hash` of each SparseValue holds its slot.
using SparseCell = std::span<const SparseValue>;

/// In a ranking, learners see each group as one list of rows. A larger group is dealt into lists of at most this size.
inline constexpr size_t kMaxListRows = 4096;

/// A columnar view of feature rows. In each array, column c starts at index `stride` * c.
struct Features {
  size_t rows = 0;
  size_t stride = 0;
  float* dense = nullptr;
  uint32_t* slots = nullptr;
  SparseCell* sparse = nullptr;
  float* labels = nullptr;  ///< A class's index, or a standardised value. NaN for a class that training never saw.
  float* weights = nullptr;
  float* exposures = nullptr;    ///< It is null unless the target has an exposure.
  float* list_starts = nullptr;  ///< In a ranking, it is 1 for the first row of each list, and 0 for the others.

  uint64_t* ids = nullptr;  ///< It is null unless the pass asks for ids. See `Pass::identifies_rows`.

  [[nodiscard]] Features slice(size_t first, size_t count) const {
    const auto from_first = [=](auto* cells) { return cells != nullptr ? cells + first : nullptr; };
    return {count,          stride,          from_first(dense),     from_first(slots),       from_first(sparse),
            labels + first, weights + first, from_first(exposures), from_first(list_starts), from_first(ids)};
  }
  /// Returns how many rows to take from `first` on, to get `wanted` or all that are left. Lists stay whole, so it may
  /// be fewer, or more if the first list is longer.
  [[nodiscard]] size_t run_length(size_t first, size_t wanted) const {
    const size_t end = first + std::min(wanted, rows - first);
    if (list_starts == nullptr || end == rows || wanted == 0) return end - first;
    for (size_t row = end; row > first; --row) {
      if (list_starts[row] != 0) return row - first;
    }
    return std::find(list_starts + end, list_starts + rows, 1.0F) - (list_starts + first);
  }
  [[nodiscard]] HEADRACE_ANYWHERE float* dense_column(size_t index) const { return dense + index * stride; }
  [[nodiscard]] HEADRACE_ANYWHERE uint32_t* slot_column(size_t index) const { return slots + index * stride; }
  [[nodiscard]] HEADRACE_ANYWHERE SparseCell* sparse_column(size_t index) const { return sparse + index * stride; }

  /// Copies the chosen rows' features to the start of `out`. Sparse values stay where they are.
  void gather(const FeatureShape& shape, std::span<const uint32_t> chosen, const Features& out) const {
    const auto copy = [&](const auto* from, auto* to) {
      for (const uint32_t row : chosen) *to++ = from[row];
    };
    for (size_t c = 0; c < shape.dense; ++c) copy(dense_column(c), out.dense_column(c));
    for (size_t t = 0; t < shape.tables.size(); ++t) copy(slot_column(t), out.slot_column(t));
    for (size_t s = 0; s < shape.sparse.size(); ++s) copy(sparse_column(s), out.sparse_column(s));
  }

  /// Returns the number of values that a row has in the first `columns` sparse features.
  [[nodiscard]] size_t sparse_values(size_t row, size_t columns) const {
    size_t values = 0;
    for (size_t c = 0; c < columns; ++c) values += sparse_column(c)[row].size();
    return values;
  }
  /// Returns how many rows to take, starting at `first`. It stops at `max_rows`, or after the row that brings the
  /// sparse values to `max_values`.
  [[nodiscard]] size_t rows_within(size_t first, size_t max_rows, size_t sparse_columns, size_t max_values) const {
    size_t count = 0;
    for (size_t values = 0; count < std::min(max_rows, rows - first) && values < max_values; ++count)
      values += sparse_values(first + count, sparse_columns);
    return count;
  }

  /// Writes a sparse feature as `size` dense cells for each row. The rows start `step` apart.
  void spread_sparse(size_t index, size_t size, float* out, size_t step) const {
    for (size_t row = 0; row < rows; ++row, out += step) {
      std::fill_n(out, size, 0.0F);
      for (const SparseValue& item : sparse_column(index)[row]) out[item.hash] += item.value;
    }
  }

  /// Calls `visit(slot, value)` for each value that a row has in `factor`.
  template <class Visit>
  HEADRACE_ANYWHERE void for_each_value(const Factor& factor, size_t row, Visit visit) const {
    switch (factor.kind) {
      case CellKind::kNumber: visit(0U, dense_column(factor.index)[row]); break;
      case CellKind::kCategory: visit(slot_column(factor.index)[row], 1.0F); break;
      case CellKind::kSparse:
        for (const SparseValue& item : sparse_column(factor.index)[row]) visit(item.hash, item.value);
        break;
    }
  }
  template <class Visit>
  HEADRACE_ANYWHERE void for_each_value(const Cross& cross, size_t row, Visit visit) const {
    const bool with_itself = cross.left.kind == cross.right.kind && cross.left.index == cross.right.index;
    for_each_value(cross.left, row, [&](uint32_t left, float left_value) {
      const uint32_t salt = mix32(left + 1);
      for_each_value(cross.right, row, [&](uint32_t right, float right_value) {
        if (!with_itself || left <= right) visit(reduce(mix32(salt + right), cross.slots), left_value * right_value);
      });
    });
  }
};

/// Owns the memory behind a Features view.
class FeatureBuffer {
 public:
  FeatureBuffer(const FeatureShape& shape, size_t rows, size_t sparse_values)
      : stride_(stride_for(rows)),
        dense_((shape.dense + 2) * stride_),
        slots_(std::max<size_t>(shape.tables.size(), 1) * stride_),
        sparse_(std::max<size_t>(shape.sparse.size(), 1) * stride_),
        values_(sparse_values) {}

  [[nodiscard]] static uint64_t bytes(const FeatureShape& shape, size_t rows, size_t sparse_values) {
    return shape.row_words() * 4 * stride_for(rows) + sparse_values * sizeof(SparseValue);
  }

  [[nodiscard]] Features view(size_t rows) const {
    return {rows,           stride_,       dense_.data() + 2 * stride_, slots_.data(),
            sparse_.data(), dense_.data(), dense_.data() + stride_};
  }
  /// Returns the storage for the values of the sparse cells.
  [[nodiscard]] std::span<SparseValue> values() const { return values_.span(); }

 private:
  /// The stride is an odd number of cache lines, so that the columns do not all fall into the same cache sets.
  static size_t stride_for(size_t rows) { return ((rows + 15) / 16 | 1U) * 16; }

  size_t stride_;
  Pages<float> dense_;
  Pages<uint32_t> slots_;
  Pages<SparseCell> sparse_;
  Pages<SparseValue> values_;
};

}  // namespace headrace
