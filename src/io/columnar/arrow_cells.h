// Arrow's arrays, as our cells.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <map>

#include "io/source_reader.h"
#include "values/cell_converter.h"

namespace headrace {

/// Appends every cell of `array`. `place(row)` names a row for an error.
void append_array(const arrow::Array& array, const CellConverter& converter, BatchColumn& out,
                  const std::function<std::string(int64_t)>& place);

/// Gives null at the end.
using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

/// Recuts record batches of some columns into runs of the lengths that are asked for.
class ArrowCursor {
 public:
  /// What the batches hold of a struct that has one of the columns.
  enum class Structs : uint8_t { kWhole, kOnlyTheColumns };

  ArrowCursor(NextBatch next, const std::vector<const FileColumn*>& columns, Structs structs);

  /// Moves on to at most `most` rows. Returns how many, which is 0 only at the end.
  size_t advance(size_t most);
  [[nodiscard]] bool at_end();
  /// How many rows `advance` could give at once. That is 0 only at the end.
  [[nodiscard]] size_t rows_ready();
  /// A column's next rows, of which there must be that many ready.
  [[nodiscard]] std::shared_ptr<arrow::Array> peek(const FileColumn& column, size_t rows) const;
  /// The current run of a column.
  [[nodiscard]] std::shared_ptr<arrow::Array> column(const FileColumn& column) const;

 private:
  [[nodiscard]] std::shared_ptr<arrow::Array> slice(const FileColumn& column, int64_t first, int64_t rows) const;

  NextBatch next_;
  std::map<std::vector<uint32_t>, std::vector<int>> places_;  ///< From a column's place in the file to that in a batch.
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t first_ = 0;
  int64_t end_ = 0;
};

/// Collects runs of the kept columns.
class KeptArrays {
 public:
  explicit KeptArrays(const ReadJob& job) : columns_(job.kept), runs_(job.kept.size()) {}
  /// `cursor` has `count` of the columns, from `first` on.
  void add(const ArrowCursor& cursor, size_t first, size_t count);
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take();

 private:
  std::vector<const FileColumn*> columns_;
  std::vector<std::vector<std::shared_ptr<arrow::Array>>> runs_;
};

/// The top-level fields that hold `columns`, in rising order.
[[nodiscard]] std::vector<int> fields_of(const std::vector<const FileColumn*>& columns);

}  // namespace headrace
