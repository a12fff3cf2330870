#pragma once

#include <arrow/type_fwd.h>

#include "io/columnar/arrow_cells.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// What ColumnStage is for cells, this is for kept columns: their record batches wait in a scratch file, exactly as
/// they were read.
class ArrayStage {
 public:
  ArrayStage(const Context& context, arrow::MemoryPool* pool) : context_(context), pool_(pool), scratch_(context) {}

  /// Stores batches of `source` until they hold `rows` rows. The result gives them again, and must not outlive this.
  [[nodiscard]] NextBatch add(const NextBatch& source, uint64_t rows);

 private:
  const Context& context_;
  arrow::MemoryPool* const pool_;
  ScratchFile scratch_;
};

}  // namespace headrace
