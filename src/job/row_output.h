#pragma once

#include "io/output/table_writer.h"
#include "job/bad_rows.h"

namespace headrace {

/// Where a batch lies in its table.
struct BatchPlace {
  size_t file = 0;
  size_t partition = 0;
  size_t first_row = 0;         ///< It is counted from the start of the partition.
  std::span<const Mark> marks;  ///< One for each row of the batch, or none if all are kIn.
};

/// Describes what to write for each row of a table: some of its columns, followed by computed ones.
struct RowOutput {
  using Arrays = std::vector<std::shared_ptr<arrow::Array>>;
  /// Appends columns for a batch's rows.
  using Extender = std::function<void(const Batch&, const BatchPlace&, Arrays&)>;

  const char* stage = "writing";
  std::vector<std::string> kept;  ///< The columns that are copied. They come first.
  size_t added_columns = 0;
  uint64_t extender_bytes = 0;
  /// Is called once for each task, on that task's thread. It may be empty.
  std::function<Extender(const TableFile&)> make_extender;
  /// Appends columns for the rows that pass the conditions. It receives the file, the partition, and the number of that
  /// partition's rows that passed before these. It may be empty, and must be thread-safe.
  std::function<void(size_t, size_t, uint64_t, Arrays&)> annotate;
};

/// Calls `write`, and calls it again with a wider type if a kept column's first rows suggested too narrow a type.
void write_widening(arrow::FieldVector fields, const std::function<void(const arrow::FieldVector&)>& write);

/// Writes the rows of `tasks` that `marks` do not exclude, in input order, and returns their number.
uint64_t write_rows(Context& context, const FileTable& table, const std::vector<ReadTask>& tasks, const RowMarks& marks,
                    const RowOutput& output, TableWriter& writer, BadRowsFile& bad_rows);
/// Works like `write_rows`, for an output whose extender only looks at the rows.
uint64_t visit_rows(Context& context, const FileTable& table, const RowMarks& marks, const RowOutput& output,
                    BadRowsFile& bad_rows);

}  // namespace headrace
