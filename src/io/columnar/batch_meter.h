// Limits a batch by its bytes, for columns whose cells vary in size.
#pragma once

#include "io/columnar/arrow_cells.h"

namespace headrace {

/// A column whose cells can be of any size in a batch, because it is kept or sparse.
struct MeteredColumn {
  ArrowCursor* cursor = nullptr;
  const FileColumn* column = nullptr;
  bool is_kept = false;
};

/// Decides by their bytes how many rows go into one batch, and charges those bytes to the reader's memory.
class BatchMeter {
 public:
  explicit BatchMeter(ReadMemory& memory) : memory_(memory) {}

  [[nodiscard]] bool is_full() const { return kept_bytes_ + sparse_bytes_ >= kBatchBytes / 2; }

  /// Returns how many of the columns' next rows to append to `batch`, from 1 to `max_rows`. `other_sparse_bytes` is
  /// what the same rows add in columns that are not metered.
  [[nodiscard]] size_t admit(const Batch& batch, std::span<const MeteredColumn> columns, size_t max_rows,
                             uint64_t other_sparse_bytes = 0);

 private:
  ReadMemory& memory_;
  uint64_t kept_bytes_ = 0;
  uint64_t sparse_bytes_ = 0;
};

}  // namespace headrace
