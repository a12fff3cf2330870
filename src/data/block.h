#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "data/cells.h"

namespace headrace {

/// How a column's cells lie in memory. Every encoding of a number is lossless.
enum class Encoding : uint8_t {
  kMissing,  ///< No bytes: every cell is missing.
  kByte,     ///< `base` plus a uint8, or missing at the largest value.
  kShort,    ///< Likewise with a uint16.
  kInt,      ///< Likewise with an int32 that is never negative.
  kFloat,
  kDouble,
  kHash,    ///< A uint32 category hash.
  kSparse,  ///< rows + 1 uint32 offsets into `values`.
};

struct ColumnView {
  Encoding encoding = Encoding::kMissing;
  double base = 0;
  const void* data = nullptr;
  const SparseValue* values = nullptr;
  /// If not 0, the partition has had at most this many distinct categories, up to and including this block.
  size_t most_distinct = 0;

  [[nodiscard]] const uint32_t* words() const { return static_cast<const uint32_t*>(data); }
  [[nodiscard]] uint32_t hash(size_t row) const {
    return encoding == Encoding::kHash ? words()[row] : kMissingCategory;
  }
  [[nodiscard]] std::span<const SparseValue> sparse(size_t row) const {
    if (encoding != Encoding::kSparse) return {};
    return {values + words()[row], values + words()[row + 1]};
  }
};

/// An immutable, columnar view of up to kMaxBlockRows rows. It owns nothing.
struct Block {
  size_t rows = 0;
  std::vector<ColumnView> columns;
};

inline constexpr size_t kMaxBlockRows = 1024;
/// A block ends early with the row that brings its sparse values to this many.
inline constexpr size_t kMaxBlockValues = 1U << 17;

/// Positions of rows within a block, in rising order.
using RowList = std::span<const uint16_t>;

/// Sizes follow from a file's width alone, so that they are the same in every format, for any threads and budget.
constexpr size_t fit_cells(size_t cells, size_t columns, size_t least, size_t most) {
  return std::clamp(std::bit_floor(cells / std::max<size_t>(columns, 1)), least, most);
}
constexpr size_t block_rows(size_t columns) { return fit_cells(1U << 16, columns, 16, kMaxBlockRows); }
/// Readers decode several blocks at a time.
constexpr size_t batch_rows(size_t columns) { return 4 * block_rows(columns); }
constexpr size_t partition_rows(size_t columns) { return fit_cells(1U << 25, columns, 1024, 1U << 20); }
/// How many rows a summary keeps as its sample.
constexpr size_t sample_rows(size_t columns) { return fit_cells(1U << 19, columns, 256, 4096); }
/// How many distinct values of each column a summary keeps, given the number of columns that are not numbers.
constexpr size_t sketch_size(size_t columns) { return fit_cells(1U << 18, columns, 64, 4096); }

/// Moves the listed rows to the front of `out`, which may be `cells`, and returns where they are.
template <class Cell>
const Cell* take_rows(const Cell* cells, size_t count, RowList rows, Cell* out) {
  if (rows.size() == count) return cells;
  for (size_t i = 0; i < rows.size(); ++i) out[i] = cells[rows[i]];
  return out;
}

}  // namespace headrace
