#pragma once

#include <functional>

#include "data/batch.h"

namespace headrace {

/// Cuts one partition's batches into blocks. A block ends at each multiple of `block_rows`, and where it reaches
/// kMaxBlockValues sparse values. So the blocks depend only on the rows, and not on where the batches end.
class BlockCutter {
 public:
  using Visitor = std::function<void(const Block&)>;

  BlockCutter(const Schema& schema, size_t block_rows, Visitor visit)
      : block_rows_(block_rows), visit_(std::move(visit)), unfinished_(schema) {}

  void add(const Batch& batch);
  /// Passes the last, unfinished block to the visitor, if there is one.
  void finish();
  /// Returns the number of rows that were added since the last multiple of `block_rows`.
  [[nodiscard]] size_t rows_past_boundary() const { return rows_ % block_rows_; }

 private:
  const size_t block_rows_;
  const Visitor visit_;
  Batch unfinished_;  ///< The start of a block whose other rows are in later batches.
  size_t unfinished_values_ = 0;
  size_t rows_ = 0;
  Block block_;
};

}  // namespace headrace
