// Turns the locations that a user gives (files, folders, globs and URLs) into a list of sources.
#pragma once

#include "io/source/source.h"

namespace headrace {

/// The names that stand for a job's own tables rather than for files.
struct NamedTables {
  std::map<std::string, Source> lent;  ///< Tables from the caller's memory, and samples.
  /// Whether a name stands for a table whose parts lie on a cluster's workers. It is empty without a cluster.
  std::function<bool(const std::string&)> is_distributed;
};

/// Expands files, folders, globs, URLs, lent tables' names and `-` (standard input) into sources, sorted by path and
/// without repeats. In a folder, hidden files and those that are clearly not data are skipped. From a Delta table, only
/// the live files are taken. Throws if one of the job's outputs would replace a file.
[[nodiscard]] std::vector<Source> find_sources(Context& context, const NamedTables& named,
                                               const std::vector<std::string>& locations);

/// Removes the files that `held_out` names from `sources`, following symbolic links. Throws if that leaves none.
void remove_held_out(Context& context, const NamedTables& named, const std::vector<std::string>& held_out,
                     std::vector<Source>& sources);

/// Throws if one of the job's outputs would replace a local file that the job was given but may not read.
void check_unread_inputs(Context& context, const NamedTables& named, const std::vector<std::string>& locations);

/// Checks local files that DuckDB will read directly. Throws if one lies in a Delta table but is not a live file.
void refuse_replaced_files(const Context& context, const std::vector<std::string>& paths);

/// Returns the observed source for one file. `location` is taken literally, not as a pattern.
[[nodiscard]] Source single_source(const Context& context, const std::string& location);

}  // namespace headrace
