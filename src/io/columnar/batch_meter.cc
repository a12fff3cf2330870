#include "io/columnar/batch_meter.h"

#include "io/columnar/array_memory.h"

namespace headrace {

size_t BatchMeter::admit(const Batch& batch, std::span<const MeteredColumn> columns, size_t max_rows,
                         uint64_t other_sparse_bytes) {
  size_t rows = max_rows;
  for (const MeteredColumn& metered : columns) rows = std::min(rows, metered.cursor->rows_ready());
  expect_intact(rows > 0, "a column has fewer values than the file has rows");
  while (true) {
    uint64_t kept = 0;
    uint64_t sparse = 0;
    for (const auto& [cursor, column, is_kept] : columns) {
      const uint64_t bytes = expanded_bytes(*cursor->peek(*column, rows));
      if (is_kept) {
        kept += bytes;
      } else if (column->column.type != ColumnType::kList) {
        sparse += kSparseBytesPerChar * bytes;  // Text becomes one value for each word.
      } else {
        const uint64_t values_per_item = column->rules.list_role == ListRole::kBoth ? 2 : 1;
        sparse += values_per_item * bytes;
      }
    }
    if (rows > 1 && kept + sparse > kBatchBytes / 2) {
      rows /= 2;
      continue;
    }
    kept_bytes_ += kept;
    sparse_bytes_ += sparse + other_sparse_bytes;
    memory_.hold(ReadMemory::Use::kBatch, batch_memory(batch, kept_bytes_, sparse + other_sparse_bytes));
    return rows;
  }
}

}  // namespace headrace
