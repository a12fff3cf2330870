// Writes a result table.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "base/text.h"
#include "io/output/csv_text.h"
#include "io/output/destination.h"
#include "io/output/returned_rows.h"

namespace parquet::arrow {
class FileWriter;
}

namespace headrace {

/// Thrown when a cell of `column` would lose information in the type that the output gave the column.
struct NeedsText : std::exception {
  explicit NeedsText(int index) : column(index) {}
  int column;
};

/// Writes a table as Parquet or CSV, by its file extension, or returns the table to the caller.
class TableWriter {
 public:
  /// Rows on their way to the file.
  struct Piece {
    std::shared_ptr<arrow::RecordBatch> batch;
    std::string text;
    uint64_t bytes = 0;
  };

  /// Opens the output at `location`, and reserves the memory for writing it.
  TableWriter(Context& context, const std::string& location, std::shared_ptr<arrow::Schema> schema, bool raw_csv);
  TableWriter(Context& context, const InMemory& caller, std::shared_ptr<arrow::Schema> schema);
  ~TableWriter();

  /// Whether `location` names a Parquet file rather than a CSV. Throws if its extension is neither.
  [[nodiscard]] static bool is_parquet(const std::string& location);

  /// Does the part of writing that threads can do in parallel. Except for CSV, it converts the columns to the schema's
  /// types, and throws NeedsText if that would lose information.
  [[nodiscard]] Piece encode(std::vector<std::shared_ptr<arrow::Array>> columns) const;
  void write(const Piece& piece);
  void commit();
  [[nodiscard]] bool is_returning() const { return returned_.has_value(); }

 private:
  [[nodiscard]] std::string compressed(std::string text) const;
  void start_row_group();

  Context& context_;
  const std::string location_;
  const std::shared_ptr<arrow::Schema> schema_;
  Destination destination_;
  CsvText csv_;
  std::exception_ptr failure_;
  Reservation memory_;
  std::unique_ptr<parquet::arrow::FileWriter> parquet_;
  std::optional<ReturnedRows> returned_;
  uint64_t group_bytes_ = 0;
  uint64_t footer_bytes_ = 0;  ///< The memory that the metadata of the finished row groups takes.
};

}  // namespace headrace
