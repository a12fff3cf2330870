// A Block is a read-only, columnar view of some rows. This header also sets the sizes of blocks and partitions.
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
  kByte,     ///< A cell is `base` plus a uint8. The largest uint8 means missing.
  kShort,    ///< Like kByte, with a uint16.
  kInt,      ///< Like kByte, with an int32 that is never negative.
  kFloat,
  kDouble,
  kHash,    ///< A uint32 category hash.
  kSparse,  ///< The data is rows + 1 uint32 offsets into `values`.
};

struct ColumnView {
  Encoding encoding = Encoding::kMissing;
  double base = 0;
  const void* data = nullptr;
  const SparseValue* values = nullptr;
  /// If not 0, the partition has had at most this many distinct categories, up to and including this block.
  size_t max_distinct = 0;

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

/// Returns how many rows of `columns` columns fit in `cells` cells, rounded down to a power of two and clamped. The
/// sizes below depend only on a file's width, so they are the same for every format, thread count and budget.
constexpr size_t fit_cells(size_t cells, size_t columns, size_t min_size, size_t max_size) {
  return std::clamp(std::bit_floor(cells / std::max<size_t>(columns, 1)), min_size, max_size);
}
constexpr size_t block_rows(size_t columns) { return fit_cells(1U << 16, columns, 16, kMaxBlockRows); }
/// Readers decode several blocks at a time.
constexpr size_t batch_rows(size_t columns) { return 4 * block_rows(columns); }
constexpr size_t partition_rows(size_t columns) { return fit_cells(1U << 25, columns, 1024, 1U << 20); }
/// Returns how many rows a summary keeps as its sample.
constexpr size_t sample_rows(size_t columns) { return fit_cells(1U << 19, columns, 256, 4096); }
/// Returns how many distinct values of each column a summary keeps, given the number of columns that share the space.
constexpr size_t sketch_size(size_t columns) { return fit_cells(1U << 18, columns, 64, 4096); }

/// Copies the listed rows to the front of `out`, which may be `cells`, and returns `out`. If all `count` rows are
/// listed, it copies nothing and returns `cells`.
template <class Cell>
const Cell* take_rows(const Cell* cells, size_t count, RowList rows, Cell* out) {
  if (rows.size() == count) return cells;
  for (size_t i = 0; i < rows.size(); ++i) out[i] = cells[rows[i]];
  return out;
}

}  // namespace headrace
