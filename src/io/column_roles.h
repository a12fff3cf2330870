// Settles, across a table's files, the column types and rules that only training needs.
#pragma once

#include "io/column_match.h"

namespace headrace {

/// Whether most rows lie in files where the column is free text.
[[nodiscard]] bool is_free_text(const ColumnMembers& members);
/// Whether some file's numbers are times, and no other file's cells contradict that.
[[nodiscard]] bool are_numbers_times(const ColumnMembers& members);
/// Returns the type of a target column whose cells hold `type`. `has_classes` is what the user said, if anything. With
/// classes, words among numbers are labels. Whole numbers stored as text are amounts if there are no classes or, when
/// the user said nothing, if they are varied.
[[nodiscard]] ColumnType target_type(const ColumnMembers& members, ColumnType type, std::optional<bool> has_classes);
[[nodiscard]] bool has_rounded_integers(const ColumnMembers& members);
[[nodiscard]] bool is_categorical(const ColumnMembers& members);
[[nodiscard]] std::vector<ZoneEvidence> zones_of(const ColumnMembers& members);

/// Converts current `rules` to those that a model of file format 2 was trained with.
[[nodiscard]] CellRules format_2_rules(const ColumnMembers& members, ColumnType type, const CellRules& rules);

}  // namespace headrace
