// Reads Parquet columns through Arrow arrays, in batches of bounded size.
#pragma once

#include <parquet/arrow/reader.h>

#include "io/source/source.h"

namespace headrace {

/// Reads some columns of one row group as record batches of bounded size.
///
/// Arrow reads a fixed number of rows at a time, and their size is not known beforehand. So a batch that outgrows its
/// limit is abandoned, and the row group is read again with fewer rows at a time in that stretch.
class ParquetBatches {
 public:
  /// `leaves` are the indices of the column chunks, in ascending order. The batches start at `first_row` of the row
  /// group.
  ParquetBatches(const SourceFile& file, parquet::arrow::FileReader& reader, int row_group, std::vector<int> leaves,
                 int64_t first_row, int64_t usual_rows);

  /// Returns the next batch, or null at the end.
  [[nodiscard]] std::shared_ptr<arrow::RecordBatch> next();

 private:
  /// Rows that are read `batch_rows` at a time.
  struct Stretch {
    int64_t first;
    int64_t end;
    int64_t batch_rows;
  };

  [[nodiscard]] int64_t batch_rows_at(int64_t row) const;
  void start_again();

  const SourceFile& file_;
  ReadMemory& memory_;
  parquet::arrow::FileReader& reader_;
  const int row_group_;
  const std::vector<int> leaves_;
  const int64_t usual_rows_;
  uint64_t max_batch_bytes_;
  std::vector<Stretch> stretches_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int64_t read_rows_ = 0;  ///< How many rows `batches_` has produced.
  int64_t next_row_;       ///< The first row that has not been returned yet.
};

}  // namespace headrace
