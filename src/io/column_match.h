// One column of a table, across files that may each give it another type.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "values/layout.h"

namespace headrace {

/// Files that have the same columns.
struct ColumnGroup {
  std::vector<FileColumn> columns;
  std::string first_file;
  size_t files = 0;
  uint64_t likely_rows = 0;
  bool has_sparse_rows = false;   ///< A row lists only what it has, as in JSON or VW's text.
  std::vector<ColumnPlan> plans;  ///< Set by `resolve_schema`, in the schema's order.
};

/// Where each group has the column.
using ColumnMembers = std::vector<std::pair<ColumnGroup*, const FileColumn*>>;

/// Names that differ only in letter case are one column, unless some file has both, or they are namespaces.
[[nodiscard]] std::map<std::string, ColumnMembers> match_by_name(std::vector<ColumnGroup>& groups);

/// The type to learn from, or nothing if the files' types have none in common. A few odd cells in some files do not
/// make text of numbers or times.
[[nodiscard]] std::optional<ColumnType> learned_type(const ColumnMembers& members);
/// The type that holds the cells as the files store them, if there is one.
[[nodiscard]] std::optional<ColumnType> stored_type(const ColumnMembers& members);
/// For a column without such a type.
[[nodiscard]] Error type_conflict(const std::string& name, const ColumnMembers& members);

/// What the files suggest together, for a column that is read as `type`.
[[nodiscard]] CellRules shared_rules(const ColumnMembers& members, ColumnType type);

}  // namespace headrace
