// The probe and the reader of each columnar format: Parquet, Arrow IPC and ORC.
#pragma once

#include "io/source_reader.h"

namespace headrace {

// Each probe fills in the layout's columns, its partitions, and the memory that a reader will need.

void probe_parquet(const SourceFile& file, const ReadOptions& options, FileLayout& layout);
/// Reads every page, and throws if one does not match its checksum.
void verify_parquet_pages(const SourceFile& file);
/// Returns the file's schema and its number of rows.
[[nodiscard]] std::pair<std::shared_ptr<arrow::Schema>, uint64_t> parquet_outline(const SourceFile& file);
[[nodiscard]] std::unique_ptr<SourceReader> open_parquet(ReadJob job);
/// Passes all of the file's rows to `take`, in their stored types, about kBatchBytes at a time.
void read_parquet_batches(const SourceFile& file, const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& take);

/// These three handle both Arrow's IPC file format (Feather 2) and its stream format.
void probe_ipc(const SourceFile& file, const ReadOptions& options, FileLayout& layout);
[[nodiscard]] std::shared_ptr<arrow::Schema> ipc_schema(const SourceFile& file);
[[nodiscard]] std::unique_ptr<SourceReader> open_ipc(ReadJob job);

void probe_orc(const SourceFile& file, const ReadOptions& options, FileLayout& layout);
[[nodiscard]] std::shared_ptr<arrow::Schema> orc_schema(const SourceFile& file);
[[nodiscard]] std::unique_ptr<SourceReader> open_orc(ReadJob job);

}  // namespace headrace
