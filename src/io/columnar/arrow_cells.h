// Arrow's types and arrays, as our columns and cells.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <map>

#include "io/source_reader.h"
#include "io/text/cell_converter.h"

namespace headrace {

/// One column for each field, with structs flattened to `outer.inner`.
[[nodiscard]] std::vector<FileColumn> columns_of(const arrow::Schema& schema);
[[nodiscard]] std::shared_ptr<arrow::DataType> type_at(const arrow::Schema& schema, const FileColumn& column);

/// A cell that is not null, as text that loses nothing.
[[nodiscard]] std::string text_at(const arrow::Array& array, int64_t row);

/// Appends every cell of `array`. `place(row)` names a row for an error.
void append_array(const arrow::Array& array, const CellConverter& converter, BatchColumn& out,
                  const std::function<std::string(int64_t)>& place);

/// Recuts record batches of some top-level fields into runs of the lengths that are asked for.
class ArrowCursor {
 public:
  /// `next` gives null at the end. Its batches hold `fields`, which are in rising order.
  ArrowCursor(std::function<std::shared_ptr<arrow::RecordBatch>()> next, std::vector<int> fields)
      : next_(std::move(next)), fields_(std::move(fields)) {}

  /// Moves on to at most `most` rows. Returns how many, which is 0 only at the end.
  size_t advance(size_t most);
  [[nodiscard]] bool at_end();
  /// The current run of a column.
  [[nodiscard]] std::shared_ptr<arrow::Array> column(const FileColumn& column) const;

 private:
  std::function<std::shared_ptr<arrow::RecordBatch>()> next_;
  std::vector<int> fields_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t first_ = 0;
  int64_t end_ = 0;
};

/// Collects runs of the kept columns.
class KeptArrays {
 public:
  explicit KeptArrays(const ReadJob& job) : columns_(job.kept), runs_(job.kept.size()) {}
  void add(const ArrowCursor& cursor);
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take();

 private:
  std::vector<const FileColumn*> columns_;
  std::vector<std::vector<std::shared_ptr<arrow::Array>>> runs_;
};

/// The top-level fields that hold `columns`, in rising order.
[[nodiscard]] std::vector<int> fields_of(const std::vector<const FileColumn*>& columns);

}  // namespace headrace
