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
      const bool becomes_words = !is_kept && column->column.type != ColumnType::kList;
      const bool doubles_items = !is_kept && column->rules.list_role == ListRole::kBoth;
      (is_kept ? kept : sparse) += (becomes_words ? kSparseBytesPerChar : doubles_items ? 2 : 1) * bytes;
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
