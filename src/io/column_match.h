// Matches columns across a table's files, and finds one type for a column on which the files disagree.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/layout.h"

namespace headrace {

/// Files that have the same columns.
struct ColumnGroup {
  std::vector<FileColumn> columns;
  std::string first_file;
  size_t files = 0;
  uint64_t likely_rows = 0;
  bool has_sparse_rows = false;   ///< A row lists only the values that it has, as in JSON or VW text.
  std::vector<ColumnPlan> plans;  ///< Set by `resolve_schema`, in the schema's order.
};

/// One group's version of a column.
struct ColumnMember {
  ColumnGroup* group;
  const FileColumn* item;
};

/// The versions of one column, from every group that has it.
using ColumnMembers = std::vector<ColumnMember>;

/// Returns the members of each column, by name. Names that differ only in letter case are one column, unless some file
/// has both, or they are namespaces.
[[nodiscard]] std::map<std::string, ColumnMembers> match_by_name(std::vector<ColumnGroup>& groups);

/// Returns the type to learn from, or nothing if the files' types are incompatible. A few odd cells in some files do
/// not turn a column of numbers or times into text.
[[nodiscard]] std::optional<ColumnType> learned_type(const ColumnMembers& members);
/// Returns the type that can hold the cells as all the files store them, if there is one.
[[nodiscard]] std::optional<ColumnType> stored_type(const ColumnMembers& members);
/// Returns the error for a column whose stored types are incompatible.
[[nodiscard]] Error type_conflict(const std::string& name, const ColumnMembers& members);

/// Combines the rules that the files suggest for a column that is read as `type`.
[[nodiscard]] CellRules shared_rules(const ColumnMembers& members, ColumnType type);

}  // namespace headrace
