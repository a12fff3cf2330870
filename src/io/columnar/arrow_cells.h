// Converts Arrow arrays to cells, and steps through record batches in runs of rows.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <map>

#include "io/source_reader.h"
#include "values/cell_converter.h"

namespace headrace {

/// Appends every cell of `array` to `out`. `place(row)` names a row for an error message.
void append_array(const arrow::Array& array, const CellConverter& converter, BatchColumn& out,
                  const std::function<std::string(int64_t)>& place);

/// Returns the next record batch, or null at the end.
using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

/// Steps through record batches of some columns, in runs of as many rows as the caller asks for.
class ArrowCursor {
 public:
  /// Whether the batches hold all members of a struct, or only those that are among the cursor's columns.
  enum class Structs : uint8_t { kWhole, kOnlyTheColumns };

  ArrowCursor(NextBatch next, const std::vector<const FileColumn*>& columns, Structs structs);

  /// Moves to the next run, of at most `max_rows` rows. Returns its length, which is 0 only at the end.
  size_t advance(size_t max_rows);
  [[nodiscard]] bool at_end();
  /// Returns the longest run that `advance` could give now, which is 0 only at the end.
  [[nodiscard]] size_t rows_ready();
  /// Returns a column's next `rows` rows without advancing. `rows` must not exceed `rows_ready()`.
  [[nodiscard]] std::shared_ptr<arrow::Array> peek(const FileColumn& column, size_t rows) const;
  /// Returns a column's rows in the current run.
  [[nodiscard]] std::shared_ptr<arrow::Array> column(const FileColumn& column) const;

 private:
  [[nodiscard]] std::shared_ptr<arrow::Array> slice(const FileColumn& column, int64_t first, int64_t rows) const;

  NextBatch next_;
  /// Maps a column's field path in the file to its path in a batch.
  std::map<std::vector<uint32_t>, std::vector<int>> places_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t first_ = 0;
  int64_t end_ = 0;
};

/// Collects runs of the kept columns, and joins them into one array for each column.
class KeptArrays {
 public:
  explicit KeptArrays(const ReadJob& job) : columns_(job.kept), runs_(job.kept.size()) {}
  /// Adds the cursor's current run of the `count` kept columns that start at index `first`.
  void add(const ArrowCursor& cursor, size_t first, size_t count);
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take();

 private:
  std::vector<const FileColumn*> columns_;
  std::vector<std::vector<std::shared_ptr<arrow::Array>>> runs_;
};

/// Returns the indices of the top-level fields that hold `columns`, in ascending order.
[[nodiscard]] std::vector<int> fields_of(const std::vector<const FileColumn*>& columns);

}  // namespace headrace
