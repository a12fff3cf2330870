// Tables that come from the caller's memory.
#pragma once

#include <arrow/type_fwd.h>

#include "headrace/in_memory.h"
#include "io/source/source.h"

namespace headrace {

/// A table in memory, whose record batches are read in place.
struct HeldTable {
  std::shared_ptr<arrow::Schema> schema;
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
  uint64_t rows = 0;
  std::vector<Reservation> memory;

  /// Hashes one column. Equal digests mean equal names, types and values, but the same values cut into other batches
  /// get another digest.
  [[nodiscard]] Digest column_digest(const Context& context, int column) const;
};

/// Reads the table's stream to its end. The rows stay in memory if they are resident or fit in a quarter of the budget,
/// and otherwise go to an Arrow file in scratch space.
[[nodiscard]] Source import_table(Context& context, const std::string& name, const LentTable& table);

}  // namespace headrace
