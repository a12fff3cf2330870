// The entry points for one file of any format: probing its layout, and opening a reader.
#pragma once

#include "io/source_reader.h"

namespace headrace {

/// Works out a file's format, dialect, columns and partitions. The result depends only on the file's bytes, its
/// extension and `options`.
[[nodiscard]] FileLayout probe_file(Context& context, const Source& source, const ReadOptions& options);

/// Returns a file's column names, reading only its first bytes or its footer.
[[nodiscard]] std::vector<std::string> peek_column_names(Context& context, const Source& source,
                                                         const ReadOptions& options);

/// Returns the file's format if it is Parquet, ORC or Arrow.
[[nodiscard]] std::optional<Format> columnar_format(const SourceFile& file, const ReadOptions& options);

/// Returns the most memory that probing an ordinary file takes.
[[nodiscard]] uint64_t probe_bytes(const Source& source);

/// Hashes the options that a layout or a decoded cell depends on.
[[nodiscard]] Digest reading_digest(const ReadOptions& options);

/// Returns the Arrow schema that the file stores, or null for a text format.
[[nodiscard]] std::shared_ptr<arrow::Schema> stored_schema(const ReadJob& job);

[[nodiscard]] std::unique_ptr<SourceReader> open_reader(ReadJob job);

}  // namespace headrace
