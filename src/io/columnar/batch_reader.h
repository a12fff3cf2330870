// The reader for formats that arrive as whole record batches: Arrow IPC, ORC and tables in memory.
#pragma once

#include "io/source_reader.h"

namespace headrace {

/// A sequence of record batches that hold some of a file's top-level fields.
class RecordBatches {
 public:
  virtual ~RecordBatches() = default;
  /// Returns the next batch, or null at the end.
  virtual std::shared_ptr<arrow::RecordBatch> next() = 0;
  /// Makes the next batch start at `row`. Returns false if the format cannot seek.
  virtual bool seek(uint64_t /*row*/) { return false; }
};

using OpenBatches = std::unique_ptr<RecordBatches> (*)(const SourceFile& file, std::vector<int> fields);

[[nodiscard]] std::unique_ptr<SourceReader> open_batch_reader(ReadJob job, OpenBatches open);

/// Runs ArrayProfiles over the first batches, and updates the layout's columns.
void profile_batches(const SourceFile& file, const ReadOptions& options, const arrow::Schema& schema, OpenBatches open,
                     FileLayout& layout);

}  // namespace headrace
