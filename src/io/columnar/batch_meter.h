#pragma once

#include "io/columnar/arrow_cells.h"

namespace headrace {

/// A column whose cells can be of any size in a batch, because it is kept or sparse.
struct MeteredColumn {
  ArrowCursor* cursor = nullptr;
  const FileColumn* column = nullptr;
  bool is_kept = false;
};

/// Says how many rows go into one batch, by their bytes, and charges them.
class BatchMeter {
 public:
  explicit BatchMeter(ReadMemory& memory) : memory_(memory) {}

  [[nodiscard]] bool is_full() const { return kept_bytes_ + sparse_bytes_ >= kBatchBytes / 2; }

  /// Returns how many of the columns' next rows to append to `batch`: from one to `max_rows`. They come with
  /// `other_sparse_bytes` from elsewhere.
  [[nodiscard]] size_t admit(const Batch& batch, std::span<const MeteredColumn> columns, size_t max_rows,
                             uint64_t other_sparse_bytes = 0);

 private:
  ReadMemory& memory_;
  uint64_t kept_bytes_ = 0;
  uint64_t sparse_bytes_ = 0;
};

}  // namespace headrace
