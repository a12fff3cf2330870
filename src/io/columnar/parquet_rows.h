// Turns the rows of a Parquet file into byte strings and back. It copies levels and stored values without interpreting
// them, so every type, nested ones too, comes back exactly.
//
// A row has the cells of each leaf column in turn. A cell is its definition level and then, if it is not null, its
// value. Text has its size in front. In a repeated column, each cell starts with its repetition level, and kEndOfCells
// follows the last.
#pragma once

#include <parquet/column_reader.h>
#include <parquet/column_writer.h>

#include <memory>

#include "base/archive.h"

namespace headrace {

/// Reads one leaf column of a row group, a row at a time.
class LeafReader {
 public:
  [[nodiscard]] static std::unique_ptr<LeafReader> of(const std::shared_ptr<parquet::ColumnReader>& reader);
  virtual ~LeafReader() = default;

  /// Adds the next row's cells to `row`.
  virtual void append_cells(Bytes& row) = 0;
  /// Adds the next row's value alone to `row`. The column must be flat, and have no nulls.
  virtual void append_bare_value(Bytes& row) = 0;
};

/// Collects the cells of one leaf column, and writes them.
class LeafWriter {
 public:
  /// What the collected cells may take, for each byte that they have in the rows.
  static constexpr size_t kMaxExpansion = 10;

  [[nodiscard]] static std::unique_ptr<LeafWriter> of(const parquet::ColumnDescriptor& column);
  virtual ~LeafWriter() = default;

  /// Takes this column's cells from each row, and moves the row's pointer past them. The rows must stay valid until
  /// `write`.
  virtual void collect(std::span<const std::byte*> rows) = 0;
  virtual void write(parquet::ColumnWriter& writer) = 0;
};

}  // namespace headrace
