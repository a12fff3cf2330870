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

/// A column's cell does not survive conversion to the type that the output gave it.
struct NeedsText : std::exception {
  explicit NeedsText(int index) : column(index) {}
  int column;
};

/// Writes a table as Parquet or as CSV, by the ending of its name, or returns it to the caller.
class TableWriter {
 public:
  /// Rows on their way to the file.
  struct Piece {
    std::shared_ptr<arrow::RecordBatch> batch;
    std::string text;
    uint64_t bytes = 0;
  };

  /// It reserves its own memory.
  TableWriter(Context& context, const std::string& location, std::shared_ptr<arrow::Schema> schema, bool raw_csv);
  TableWriter(Context& context, const InMemory& caller, std::shared_ptr<arrow::Schema> schema);
  ~TableWriter();

  /// Throws unless the name's ending is one that can be written.
  [[nodiscard]] static bool is_parquet(const std::string& location);

  /// Does the part of the work that threads can share. Unless they become CSV, it converts the columns to the schema's
  /// types, and throws NeedsText where that would lose something.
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
  uint64_t footer_bytes_ = 0;  ///< What the ended row groups' metadata takes in memory.
};

}  // namespace headrace
