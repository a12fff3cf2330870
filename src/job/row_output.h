#pragma once

#include "io/output/table_writer.h"
#include "job/bad_rows.h"

namespace headrace {

/// What to write for each row of a table.
struct RowOutput {
  using Arrays = std::vector<std::shared_ptr<arrow::Array>>;
  /// Appends columns for a batch's rows.
  using Extender = std::function<void(const Batch&, Arrays&)>;

  const char* stage = "writing";
  std::vector<std::string> kept;  ///< The columns that are copied. They come first.
  size_t added_columns = 0;
  uint64_t extender_bytes = 0;
  /// Called for each task, on its thread. May be empty.
  std::function<Extender(const TableFile&)> make_extender;
  /// Appends columns for the rows that are left, given a file, a partition and how many of its rows were left before.
  /// May be empty. Thread-safe.
  std::function<void(size_t, size_t, uint64_t, Arrays&)> annotate;
};

/// Calls `write` again with a wider type whenever a kept column's first rows suggested too narrow a one, which is rare.
void write_widening(arrow::FieldVector fields, const std::function<void(const arrow::FieldVector&)>& write);

/// Writes the rows of `tasks` that `marks` leave, in input order, and returns their number.
uint64_t write_rows(Context& context, const FileTable& table, const std::vector<ReadTask>& tasks, const RowMarks& marks,
                    const RowOutput& output, TableWriter& writer, BadRowsFile& bad_rows);

}  // namespace headrace
