// The parts that the Parquet probe and the Parquet reader share.
#pragma once

#include <parquet/arrow/reader.h>

#include "io/layout.h"
#include "io/source/source.h"

namespace headrace {

/// If reading all columns side by side would take more than this, they are read in groups.
inline constexpr uint64_t kSideBySideBytes = 56 * kMiB;

/// Estimates the memory that the file's metadata takes once it is parsed.
[[nodiscard]] uint64_t parquet_metadata_bytes(const SourceFile& file);

/// Opens Arrow's reader on `file`. `metadata_bytes` is the memory for the parsed footer, if that is known.
[[nodiscard]] std::unique_ptr<parquet::arrow::FileReader> open_parquet_file(const SourceFile& file,
                                                                            uint64_t metadata_bytes = 0);

/// Appends the indices of the column chunks that hold `column` to `leaves`.
void add_leaves(const parquet::arrow::FileReader& reader, const FileColumn& column, std::vector<int>& leaves);

/// Returns the most memory that a reader's open columns hold in one row group.
[[nodiscard]] uint64_t side_by_side_bytes(const SourceFile& file, const parquet::RowGroupMetaData& row_group);

}  // namespace headrace
