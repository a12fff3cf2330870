#pragma once

#include "io/source_reader.h"

namespace headrace {

/// Works out a file's format, dialect, columns and partitions. The result follows from its bytes, the ending of its
/// name, and `options`.
[[nodiscard]] FileLayout probe_file(Context& context, const Source& source, const ReadOptions& options);

/// The names of a file's columns, from its first bytes or its footer.
[[nodiscard]] std::vector<std::string> peek_column_names(Context& context, const Source& source,
                                                         const ReadOptions& options);

/// Nothing unless it is Parquet, ORC or Arrow.
[[nodiscard]] std::optional<Format> columnar_format(const SourceFile& file, const ReadOptions& options);

/// The most memory that probing an ordinary file takes.
[[nodiscard]] uint64_t probe_bytes(const Source& source);

/// Covers the options that a layout, or a decoded cell, depends on.
[[nodiscard]] Digest reading_digest(const ReadOptions& options);

/// The file's own types, or null for a text format.
[[nodiscard]] std::shared_ptr<arrow::Schema> stored_schema(const ReadJob& job);

[[nodiscard]] std::unique_ptr<SourceReader> open_reader(ReadJob job);

}  // namespace headrace
