#pragma once

#include "io/source/source.h"

namespace headrace {

/// Expands files, folders, globs, URLs, lent tables' names and `-` (standard input) into files, sorted by path and
/// without repeats. In a folder, hidden files, Spark's marker files and files of unknown kinds are passed over. Throws
/// if one of the job's outputs would replace a file.
[[nodiscard]] std::vector<Source> find_sources(Context& context, const std::vector<std::string>& locations);

/// The same check, for local files that the job was given but may not read.
void check_unread_inputs(Context& context, const std::vector<std::string>& locations);

/// One file, taken literally.
[[nodiscard]] Source single_source(const Context& context, const std::string& location);

/// The lower-case ending that tells a file's format: "csv" for `a.CSV.gz`.
[[nodiscard]] std::string format_ending(const std::string& name);

/// Whether the name ends as those of data files do.
[[nodiscard]] bool has_table_ending(const std::string& name);

}  // namespace headrace
