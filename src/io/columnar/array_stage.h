// Spills kept columns to a scratch file, for Parquet files whose columns do not fit in memory side by side.
#pragma once

#include <arrow/type_fwd.h>

#include "io/columnar/arrow_cells.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Holds the record batches of kept columns in a scratch file, exactly as they were read. ColumnStage does the same for
/// decoded cells.
class ArrayStage {
 public:
  ArrayStage(const Context& context, arrow::MemoryPool* pool) : context_(context), pool_(pool), scratch_(context) {}

  /// Stores batches from `source` until they hold `rows` rows. The returned function replays them, and must not outlive
  /// this object.
  [[nodiscard]] NextBatch add(const NextBatch& source, uint64_t rows);

 private:
  const Context& context_;
  arrow::MemoryPool* const pool_;
  ScratchFile scratch_;
};

}  // namespace headrace
