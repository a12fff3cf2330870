#include "io/column_match.h"

#include <algorithm>
#include <set>

#include "base/format.h"
#include "base/text.h"

namespace headrace {
namespace {

/// Returns the common type of what `type_of` gives for each member, if there is one.
std::optional<ColumnType> widest_type(const ColumnMembers& members, auto type_of) {
  std::optional<ColumnType> type = ColumnType::kNull;
  for (const auto& [group, item] : members) {
    const ColumnType own = type_of(*item);
    // A column that is unusable in only some files is a conflict. It must not be dropped silently from the others.
    const bool mixes_usability = own != ColumnType::kNull && type != ColumnType::kNull &&
                                 (own == ColumnType::kUnusable) != (type == ColumnType::kUnusable);
    type = mixes_usability ? std::nullopt : common_type(*type, own);
    if (!type) break;
  }
  return type;
}

/// Returns the type from the files that have numbers or times, if the files that have text hold fewer rows, and their
/// text may be such values with a few odd cells.
std::optional<ColumnType> type_of_majority(const ColumnMembers& members) {
  const std::optional<ColumnType> type = widest_type(members, [](const FileColumn& item) {
    return item.column.type == ColumnType::kString ? ColumnType::kNull : item.column.type;
  });
  if (type != ColumnType::kInteger && type != ColumnType::kFloat && type != ColumnType::kTime) return std::nullopt;
  uint64_t typed_rows = 0;
  uint64_t text_rows = 0;
  bool are_measures = type != ColumnType::kInteger;
  bool has_values_as_text = false;
  bool has_other_text = false;
  for (const auto& [group, item] : members) {
    if (item->evidence == TypeEvidence::kEmpty || item->column.type == ColumnType::kNull) continue;
    if (item->column.type != ColumnType::kString) {
      typed_rows += group->likely_rows + 1;
      are_measures |= item->evidence == TypeEvidence::kMeasures;
      continue;
    }
    const bool may_be_codes = type == ColumnType::kInteger && item->evidence != TypeEvidence::kValuesAndWords;
    if (may_be_codes) return std::nullopt;
    text_rows += group->likely_rows + 1;
    has_values_as_text = true;
    has_other_text |= item->evidence != TypeEvidence::kValuesAndWords;
  }
  if (!has_values_as_text) return type;
  const uint64_t min_typed_rows = (has_other_text ? 20 : 1) * text_rows;
  return are_measures && typed_rows >= min_typed_rows ? type : std::nullopt;
}

ListRole shared_list_role(const ColumnMembers& members) {
  std::set<uint32_t> lengths;
  for (const auto& [group, item] : members) {
    if (item->rules.list_role == ListRole::kVector) return ListRole::kVector;
    if (item->item_type != ColumnType::kNull) lengths.insert(item->list_length);
  }
  return lengths.size() == 1 && *lengths.begin() > 0 ? ListRole::kBoth : ListRole::kSet;
}

}  // namespace

std::map<std::string, ColumnMembers> match_by_name(std::vector<ColumnGroup>& groups) {
  std::map<std::string, std::string> spellings;
  std::set<std::string> distinct;
  for (const ColumnGroup& group : groups) {
    std::set<std::string> seen;
    for (const FileColumn& item : group.columns) {
      const std::string folded = lower(item.column.name);
      if (!seen.insert(folded).second || item.is_namespace) distinct.insert(folded);
      std::string& spelling = spellings[folded];
      spelling = std::max(spelling, item.column.name);
    }
  }
  std::map<std::string, ColumnMembers> columns;
  for (ColumnGroup& group : groups) {
    for (const FileColumn& item : group.columns) {
      const std::string folded = lower(item.column.name);
      columns[distinct.contains(folded) ? item.column.name : spellings[folded]].emplace_back(&group, &item);
    }
  }
  return columns;
}

std::optional<ColumnType> learned_type(const ColumnMembers& members) {
  const std::optional<ColumnType> type = widest_type(members, [](const FileColumn& item) { return item.column.type; });
  if (!type) return stored_type(members);
  return type == ColumnType::kString ? type_of_majority(members).value_or(*type) : *type;
}

std::optional<ColumnType> stored_type(const ColumnMembers& members) {
  return widest_type(members, [](const FileColumn& item) { return item.type_as_stored(); });
}

Error type_conflict(const std::string& name, const ColumnMembers& members) {
  auto first = std::ranges::find_if(
      members, [](const auto& member) { return member.item->type_as_stored() != ColumnType::kNull; });
  auto other = first + 1;
  while (other + 1 < members.end() && stored_type({*first, *other})) ++other;
  const auto describe = [](const auto& member) {
    const ColumnType type = member.item->type_as_stored();
    return formatted("{} in {}", type == ColumnType::kUnusable ? "nested" : type_name(type), member.group->first_file);
  };
  return {ErrorKind::kData, "type_conflict",
          formatted("column {} is {}, but {}", quote(name), describe(*first), describe(*other)),
          formatted("Give it one type in both, or pass [--types {}=string]."_msg, printable(name))};
}

CellRules shared_rules(const ColumnMembers& members, ColumnType type) {
  CellRules rules;
  const bool has_real_nulls =
      std::ranges::all_of(members, [](const auto& member) { return member.item->has_real_nulls; });
  for (const auto& [group, item] : members) {
    const bool is_text = item->column.type == ColumnType::kString;
    if (type == ColumnType::kString) {
      if (has_real_nulls) {
        rules.value_words |= kAllNullWords;
      } else {
        rules.value_words |= item->rules.value_words;
        if (is_text && item->has_real_nulls) rules.value_words |= kWordNa;
      }
    } else if (kind_of(type) == CellKind::kNumber) {
      rules.words_are_missing |=
          item->rules.words_are_missing || (is_text && item->evidence == TypeEvidence::kValuesAndWords);
      rules.numbers_are_dates |= type == ColumnType::kTime && item->rules.numbers_are_dates;
    }
  }
  if (type == ColumnType::kList) rules.list_role = shared_list_role(members);
  return rules;
}

}  // namespace headrace
