#include "io/column_roles.h"

namespace headrace {

bool is_free_text(const ColumnMembers& members) {
  uint64_t free_rows = 0;
  uint64_t other_rows = 0;
  for (const auto& [group, item] : members) {
    if (item->evidence == TypeEvidence::kEmpty) continue;
    uint64_t& rows = item->role.is_free_text ? free_rows : other_rows;
    rows += group->likely_rows + 1;
  }
  return free_rows > other_rows;
}

bool are_numbers_times(const ColumnMembers& members) {
  bool are_times = false;
  for (const auto& [group, item] : members) {
    const ColumnType type = item->column.type;
    if (type != ColumnType::kNull && type != ColumnType::kTime && !item->role.time_unit) return false;
    are_times |= item->role.are_numbers_times;
  }
  return are_times;
}

ColumnType target_type(const ColumnMembers& members, ColumnType type, std::optional<bool> has_classes) {
  if (has_classes == true) return shared_rules(members, type).words_are_missing ? ColumnType::kString : type;
  const bool are_amounts = std::ranges::all_of(members, [&](const auto& member) {
    const RoleEvidence& role = member.item->role;
    return role.is_text_of_codes && (role.has_many_codes || has_classes.has_value());
  });
  return are_amounts ? ColumnType::kInteger : type;
}

bool has_rounded_integers(const ColumnMembers& members) {
  return std::ranges::any_of(members, [](const auto& member) { return member.item->role.has_rounded_integers; });
}

bool is_categorical(const ColumnMembers& members) {
  return std::ranges::any_of(members, [](const auto& member) { return member.item->role.is_categorical; });
}

std::vector<ZoneEvidence> zones_of(const ColumnMembers& members) {
  std::vector<ZoneEvidence> zones;
  for (const auto& [group, item] : members) zones.push_back(item->role.zone);
  return zones;
}

CellRules format_2_rules(const ColumnMembers& members, ColumnType type, const CellRules& rules) {
  // In format 2, NA was the only null word that could be a value, and only if a file had it among codes or had real
  // nulls.
  const bool has_na = std::ranges::any_of(members, [](const auto& member) { return member.item->has_real_nulls; }) ||
                      (rules.value_words & kWordNa) != 0;
  const ListRole integers = members[0].item->role.has_fixed_length ? ListRole::kVector : ListRole::kSet;
  return {.value_words = has_na && type == ColumnType::kString ? kWordNa : NullWordSet{0},
          .list_role = rules.list_role == ListRole::kBoth ? integers : rules.list_role,
          .is_format_2 = true};
}

}  // namespace headrace
