#pragma once

#include "io/source/source.h"

namespace headrace {

/// The locations that stand for a job's own tables instead of files.
struct NamedTables {
  std::map<std::string, Source> lent;  ///< Tables from the caller's memory, and samples.
  /// Whether a name stands for a table whose parts lie on a cluster's workers. It is empty without a cluster.
  std::function<bool(const std::string&)> is_distributed;
};

/// Expands files, folders, globs, URLs, lent tables' names and `-` (standard input) into files, sorted by path and
/// without repeats. In a folder, hidden files and those that are plainly no data are passed over. Of a Delta table,
/// only the live files are taken. Throws if one of the job's outputs would replace a file.
[[nodiscard]] std::vector<Source> find_sources(Context& context, const NamedTables& named,
                                               const std::vector<std::string>& locations);

/// Takes the files that `held_out` names out of `sources`, through any links. Throws if that leaves none.
void remove_held_out(Context& context, const NamedTables& named, const std::vector<std::string>& held_out,
                     std::vector<Source>& sources);

/// The same check, for local files that the job was given but may not read.
void check_unread_inputs(Context& context, const NamedTables& named, const std::vector<std::string>& locations);

/// For local files that DuckDB is to read by itself. Throws if one is not a live file of the table that it lies in.
void refuse_replaced_files(const Context& context, const std::vector<std::string>& paths);

/// One file, taken literally.
[[nodiscard]] Source single_source(const Context& context, const std::string& location);

}  // namespace headrace
