// Tables that come from the caller's memory.
#pragma once

#include <arrow/type_fwd.h>

#include "headrace/in_memory.h"
#include "io/source/source.h"

namespace headrace {

/// Record batches that are read where they lie.
struct HeldTable {
  std::shared_ptr<arrow::Schema> schema;
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
  uint64_t rows = 0;
  std::vector<Reservation> memory;

  /// Equal digests mean equal names, types and values. The same values in other batches get another digest.
  [[nodiscard]] Digest column_digest(const Context& context, int column) const;
};

/// Reads the stream to its end. Its rows are held if they are resident or fit in a quarter of the budget, and otherwise
/// become an Arrow file in scratch space.
[[nodiscard]] Source take_table(Context& context, const std::string& name, const LentTable& table);

}  // namespace headrace
