#pragma once

#include "engine/bad_rows.h"
#include "io/output/table_writer.h"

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
};

/// Writes the rows that `marks` leave, in input order, and returns their number.
uint64_t write_rows(Context& context, const FileTable& table, const RowMarks& marks, const RowOutput& output,
                    TableWriter& writer, BadRowsFile& bad_rows);

}  // namespace headrace
