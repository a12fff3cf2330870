// What the formats that come as whole record batches share: Arrow's own, tables in memory, and ORC.
#pragma once

#include "io/source_reader.h"

namespace headrace {

/// Some top-level fields of a file, in order.
class RecordBatches {
 public:
  virtual ~RecordBatches() = default;
  /// Null at the end.
  virtual std::shared_ptr<arrow::RecordBatch> next() = 0;
  /// Has the next batch start at that row. Returns false if the format cannot.
  virtual bool seek(uint64_t /*row*/) { return false; }
};

using OpenBatches = std::unique_ptr<RecordBatches> (*)(const SourceFile& file, std::vector<int> fields);

[[nodiscard]] std::unique_ptr<SourceReader> open_batch_reader(ReadJob job, OpenBatches open);

/// Applies ArrayProfiles to the layout's columns.
void profile_batches(const SourceFile& file, const ReadOptions& options, const arrow::Schema& schema, OpenBatches open,
                     FileLayout& layout);

}  // namespace headrace
