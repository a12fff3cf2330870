// The types and rules that only a model has use for, settled across a table's files.
#pragma once

#include "io/column_match.h"

namespace headrace {

/// Whether most rows lie in files where the column is free text.
[[nodiscard]] bool is_free_text(const ColumnMembers& members);
/// Whether some file's numbers are times, and no other file's cells speak against that.
[[nodiscard]] bool are_numbers_times(const ColumnMembers& members);
/// The type of a target whose cells hold `type`. Words among numbers are labels if it `has_classes`, and whole numbers
/// that are stored as text are amounts if it has none, or if they are many.
[[nodiscard]] ColumnType target_type(const ColumnMembers& members, ColumnType type, std::optional<bool> has_classes);
[[nodiscard]] bool is_categorical(const ColumnMembers& members);
[[nodiscard]] std::vector<ZoneEvidence> zones_of(const ColumnMembers& members);

/// The rules that a model of format 2 was trained under, given those of today.
[[nodiscard]] CellRules format_2_rules(const ColumnMembers& members, ColumnType type, const CellRules& rules);

}  // namespace headrace
