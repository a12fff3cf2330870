#pragma once

#include <array>

#include "kernels/kernels.h"

namespace headrace {

/// Decodes a block's columns to plain arrays, whatever their encoding. Each result is valid until the next call.
class ColumnAccess {
 public:
  explicit ColumnAccess(const Kernels& kernels) : kernels_(kernels) {}

  const double* numbers(const ColumnView& column, size_t count) {
    if (column.encoding == Encoding::kDouble) return static_cast<const double*>(column.data);
    kernels_.widen(column, count, numbers_.data());
    return numbers_.data();
  }
  const double* numbers(const ColumnView& column, size_t count, RowList rows) {
    return take_rows(numbers(column, count), count, rows, numbers_.data());
  }

  const uint32_t* hashes(const ColumnView& column) {
    if (column.encoding == Encoding::kHash) return column.words();
    hashes_.fill(kMissingCategory);
    return hashes_.data();
  }
  const uint32_t* hashes(const ColumnView& column, size_t count, RowList rows) {
    if (rows.size() == count || column.encoding != Encoding::kHash) return hashes(column);
    kernels_.take_words(column.words(), count, rows, hashes_.data());
    return hashes_.data();
  }

  /// Returns the `code_hash` of each number. Pass false for `may_be_long` if no number can reach kFirstLongCode.
  const uint32_t* code_hashes(const double* numbers, size_t count, bool may_be_long = true) {
    kernels_.hash_numbers(numbers, count, hashes_.data());
    for (size_t row = 0; may_be_long && row < count; ++row) {
      if (std::abs(numbers[row]) >= kFirstLongCode) hashes_[row] = code_hash(numbers[row]);
    }
    return hashes_.data();
  }

  /// Returns a hash of each cell, for any kind of column. Numbers hash as float32, and missing cells as
  /// kMissingCategory.
  const uint32_t* cell_hashes(const ColumnView& column, size_t count) {
    if (column.encoding == Encoding::kHash) return column.words();
    if (column.encoding != Encoding::kSparse) {
      kernels_.hash_numbers(numbers(column, count), count, hashes_.data());
      return hashes_.data();
    }
    for (size_t row = 0; row < count; ++row) {
      uint32_t sum = 0;
      for (const SparseValue& item : column.sparse(row)) {
        const auto bits = std::bit_cast<uint32_t>(item.value);
        sum += item.hash * ((((bits * kMixFirst) >> 8) ^ bits) | 1U);
      }
      hashes_[row] = sum;
    }
    return hashes_.data();
  }

  /// Returns each cell as a number. A category gives its hash, and a missing cell gives NaN.
  const double* keys(const ColumnView& column, size_t count) {
    if (column.encoding != Encoding::kHash) return numbers(column, count);
    std::transform(column.words(), column.words() + count, numbers_.begin(),
                   [](uint32_t hash) { return hash == kMissingCategory ? kMissingNumber : hash; });
    return numbers_.data();
  }

 private:
  const Kernels& kernels_;
  std::array<double, kMaxBlockRows> numbers_{};
  std::array<uint32_t, kMaxBlockRows> hashes_{};
};

}  // namespace headrace
