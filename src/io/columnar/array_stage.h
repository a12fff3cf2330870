#pragma once

#include <arrow/type_fwd.h>

#include "io/columnar/arrow_cells.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// What ColumnStage is for cells, this is for kept columns: their record batches wait in a scratch file, exactly as
/// they were read.
class ArrayStage {
 public:
  explicit ArrayStage(const Context& context) : context_(context), scratch_(context) {}

  /// Stores batches of `source` until they hold `rows` rows. The result gives them again, and must not outlive this.
  [[nodiscard]] NextBatch add(const NextBatch& source, uint64_t rows);
  /// The most that one batch of every source holds, dictionaries included.
  [[nodiscard]] uint64_t side_by_side_bytes() const { return side_by_side_bytes_; }

 private:
  const Context& context_;
  ScratchFile scratch_;
  uint64_t side_by_side_bytes_ = 0;
};

}  // namespace headrace
