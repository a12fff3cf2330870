#include "sql/label_visibility.h"

#include "base/text.h"
#include "sql/printing.h"

namespace headrace::sql {
namespace {

/// Returns the lower-case table name that qualifies the first column in `tree`, or "" if there is none.
std::string qualifier_of(const Json& tree) {
  std::optional<std::string> found;
  walk(tree, [&](const Json& part) {
    if (!found && text_of(part, "class") == "COLUMN_REF") {
      const Json& names = part["column_names"];
      found = names.size() > 1 ? lower(names[names.size() - 2].get<std::string>()) : "";
    }
    return !found;
  });
  return found.value_or("");
}

std::string alias_of(const Json& source) {
  return lower(text_of(source, text_of(source, "alias").empty() ? "table_name" : "alias"));
}

bool is_plain_column(const Json& expression) { return text_of(expression, "class") == "COLUMN_REF"; }

/// A comparison by <, <=, > or >=, whichever way round it is written.
struct Inequality {
  const Json& lesser;
  const Json& greater;
  bool is_strict;
};

std::optional<Inequality> inequality_of(const Json& test) {
  const std::string type = text_of(test, "type");
  const bool is_strict = !type.ends_with("OREQUALTO");
  if (type.starts_with("COMPARE_LESSTHAN")) return Inequality{test["left"], test["right"], is_strict};
  if (type.starts_with("COMPARE_GREATERTHAN")) return Inequality{test["right"], test["left"], is_strict};
  return std::nullopt;
}

/// Returns what a row can see of the table `seen`, given the inequalities between columns in `condition`, or nothing if
/// there are none. An unqualified column belongs to the table `own`.
std::optional<Visibility> visibility_of_comparisons(const Json& condition, const std::string& seen,
                                                    const std::string& own) {
  std::optional<Visibility> visibility;
  for (const Json& test : conjuncts(condition)) {
    if (text_of(test, "type") == "COMPARE_BETWEEN" && !column_references(test["upper"]).empty())
      visibility = visibility.value_or(Visibility::kUnknown);
    const std::optional<Inequality> inequality = inequality_of(test);
    if (!inequality) continue;
    const auto& [lesser, greater, is_strict] = *inequality;
    if (column_references(lesser).empty() || column_references(greater).empty()) continue;
    const std::string table = qualifier_of(lesser).empty() ? own : qualifier_of(lesser);
    const bool is_plain = is_plain_column(lesser) && is_plain_column(greater);
    Visibility found = Visibility::kUnknown;
    if (is_plain && !table.empty() && !seen.empty())
      found = table == seen && is_strict ? Visibility::kEarlier : Visibility::kOwnTime;
    visibility = std::min(visibility.value_or(found), found);
  }
  return visibility;
}

bool is_asof_join(const Json& part) { return text_of(part, "ref_type") == "ASOF"; }

bool is_zero_offset(const Json& offset) {
  return any_part(offset, [](const Json& part) {
    const Json value = text_of(part, "class") == "CONSTANT" ? part["value"].value("value", Json()) : Json();
    return value == 0 || (value.is_string() && split(value.get<std::string>(), ' ').front() == "0");
  });
}

bool has_arithmetic(const Json& tree) {
  return any_part(tree, [](const Json& part) {
    const std::string name = text_of(part, "function_name");
    return name == "+" || name == "-" || name.starts_with("date_add") || name.starts_with("date_sub");
  });
}

}  // namespace

VisibilityFinder::VisibilityFinder(Database& database, const ParsedQuery& query, std::string time, const Oracle& oracle)
    : database_(database), query_(query), time_(std::move(time)), oracle_(oracle) {
  walk(query.tree(), [&](const Json& part) {
    if (is_asof_join(part)) note_asof_side(part["right"], of_asof(part));
    return true;
  });
}

Json VisibilityFinder::definition_of(const Json& key, const Json& side) const {
  Json definition = key;
  const Json* cte = query_.cte_of(side);
  const std::string name = is_plain_column(key) ? lower(key["column_names"].back().get<std::string>()) : "";
  walk(cte != nullptr ? *cte : side, [&](const Json& part) {
    const bool defines_key = !name.empty() && part.contains("class") && lower(text_of(part, "alias")) == name;
    if (defines_key) definition = part;
    return !defines_key;
  });
  definition["alias"] = "";
  walk(definition, [](Json& part) {
    if (is_plain_column(part))
      part["column_names"] = Json::array({lower(part["column_names"].back().get<std::string>())});
    return true;
  });
  return definition;
}

Visibility VisibilityFinder::of_asof(const Json& join) const {
  if (has(join, "using_columns")) return Visibility::kOwnTime;  // USING compares its last column by >=.
  for (const Json& test : conjuncts(join["condition"])) {
    const std::optional<Inequality> inequality = inequality_of(test);
    if (!inequality) continue;
    const auto& [lesser, greater, is_strict] = *inequality;
    const bool looks_back =
        qualifier_of(lesser) == alias_of(join["right"]) || qualifier_of(greater) == alias_of(join["left"]);
    const Json earlier = definition_of(lesser, join["right"]);
    const Json own = definition_of(greater, join["left"]);
    if (has_arithmetic(earlier) || has_arithmetic(own)) return Visibility::kUnknown;
    if (!looks_back)
      return qualifier_of(greater) == alias_of(join["right"]) ? Visibility::kOwnTime : Visibility::kUnknown;
    if (!is_strict) return Visibility::kOwnTime;
    if (earlier == own || is_plain_column(earlier) || text_of(earlier, "function_name") == "max")
      return Visibility::kEarlier;
    // A key such as the start of a month is earlier than the row, although that month includes the row.
    const bool starts_own_period = text_of(earlier, "class") == "CAST" || text_of(earlier, "function_name") == "min" ||
                                   text_of(earlier, "function_name").find("trunc") != std::string::npos;
    const bool includes_own_row =
        starts_own_period && is_plain_column(own) && column_references(earlier) == column_references(own);
    return includes_own_row ? Visibility::kOwnTime : Visibility::kUnknown;
  }
  return Visibility::kUnknown;
}

void VisibilityFinder::note_asof_side(const Json& tree, Visibility visibility) {
  walk(tree, [&](const Json& part) {
    const bool is_new = text_of(part, "type") != "SELECT_NODE" || asof_sides_.try_emplace(&part, visibility).second;
    if (const Json* cte = query_.cte_of(part)) note_asof_side(*cte, visibility);
    return is_new;
  });
}

bool VisibilityFinder::rereads_a_table(const Json& tree) const {
  return std::ranges::any_of(query_.tables(), [&](const std::string& table) {
    return query_.reads(tree, lower(table)) > 0 && query_.reads(query_.tree(), lower(table)) > 1;
  });
}

Visibility VisibilityFinder::of(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const {
  const bool is_window = text_of(call, "class") == "WINDOW";
  const auto asof = asof_sides_.find(&select);
  const bool looks_ahead = is_window && (text_of(call, "type") == "WINDOW_LEAD" || !has(call, "orders") ||
                                         text_of(call, "end").find("FOLLOWING") != std::string::npos);
  if (asof != asof_sides_.end() && asof->second != Visibility::kOwnTime && !looks_ahead) return asof->second;
  const Visibility visibility = is_window ? of_window(call, select, scope) : of_aggregate(call, select);
  // Another table's labels may be those of another period.
  const bool has_own_labels = rereads_a_table(select["from_table"]) ||
                              (is_window && (query_.tables().size() <= 1 || &select == &query_.tree()));
  return has_own_labels ? visibility : std::min(visibility, Visibility::kUnknown);
}

Visibility VisibilityFinder::of_joined_column(const Json& column, const Json& select) const {
  Visibility visibility = Visibility::kEarlier;
  walk(select["from_table"], [&](const Json& part) {
    const bool gives_column =
        is_asof_join(part) && !qualifier_of(column).empty() && alias_of(part["right"]) == qualifier_of(column);
    if (gives_column && rereads_a_table(part["right"])) visibility = of_asof(part);
    return !part.contains("node");
  });
  return visibility;
}

Visibility VisibilityFinder::of_window(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const {
  const std::string type = text_of(call, "type");
  const std::string end = text_of(call, "end");
  const std::string excluded = text_of(call, "exclude_clause");
  const bool is_lag_or_lead = type == "WINDOW_LAG" || type == "WINDOW_LEAD";
  if (!has(call, "orders"))
    return is_lag_or_lead || end.ends_with("_ROWS") ? Visibility::kUnknown : Visibility::kOwnTime;
  if (text_of(call["orders"][0], "type") == "DESCENDING") return Visibility::kUnknown;
  if (is_lag_or_lead) return type == "WINDOW_LAG" ? by_ties(call, select, scope) : Visibility::kOwnTime;
  if (end.starts_with("EXPR_PRECEDING") && is_zero_offset(call["end_expr"])) return Visibility::kOwnTime;
  if (end == "EXPR_PRECEDING_ROWS") return by_ties(call, select, scope);
  if (end.starts_with("EXPR_PRECEDING")) return Visibility::kEarlier;
  if (!end.starts_with("CURRENT_ROW")) return Visibility::kOwnTime;
  if (excluded == "GROUP") return Visibility::kEarlier;
  return excluded == "CURRENT_ROW" ? by_ties(call, select, scope) : Visibility::kOwnTime;
}

Visibility VisibilityFinder::by_ties(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const {
  try {
    Json counter = parse_expression(database_, "count(*) OVER ()", "a rewrite");
    counter["alias"] = "headrace ties";
    counter["partitions"] = call["partitions"];
    // Sort keys after the time column are ignored, since they only order rows of the same time.
    for (const Json& order : call["orders"]) {
      counter["partitions"].push_back(order["expression"]);
      if (column_references(order["expression"]).contains(time_)) break;
    }
    Json rows = select;
    rows["select_list"].push_back(counter);
    rows["modifiers"] = Json::array();
    const std::optional<bool> has_ties =
        oracle_(formatted(R"({}SELECT coalesce(max("headrace ties") > 1, false)::VARCHAR FROM ({}))",
                          with_clause(database_, scope), query_text(database_, rows)));
    if (!has_ties) return Visibility::kUnknown;
    return *has_ties ? Visibility::kTies : Visibility::kEarlier;
  } catch (const Unprintable&) {
    return Visibility::kUnknown;
  }
}

Visibility VisibilityFinder::of_aggregate(const Json& call, const Json& select) const {
  const Json& from = select["from_table"];
  const std::string own = text_of(from, "type") == "JOIN" ? "" : alias_of(from);
  const std::string seen = qualifier_of(call).empty() ? own : qualifier_of(call);
  std::optional<Visibility> visibility;
  const auto consider = [&](const Json& condition) {
    if (const std::optional<Visibility> found = visibility_of_comparisons(condition, seen, own))
      visibility = std::min(visibility.value_or(*found), *found);
  };
  consider(select["where_clause"]);
  walk(from, [&](const Json& part) {
    if (has(part, "condition")) consider(part["condition"]);
    return !part.contains("node");
  });
  if (visibility) return *visibility;
  // A filter may leave only an earlier period, and arithmetic or an inequality may join each group to a later time.
  const bool has_shifted_join = any_part(query_.tree(), [](const Json& part) {
    return has(part, "condition") && !is_asof_join(part) &&
           (has_arithmetic(part["condition"]) || visibility_of_comparisons(part["condition"], "", ""));
  });
  const bool has_shifted_key = std::ranges::any_of(select["select_list"], [&](const Json& item) {
    return has_arithmetic(item) && !any_part(item, [&](const Json& part) { return &part == &call; });
  });
  const bool is_filtered = std::ranges::any_of(conjuncts(select["where_clause"]), [](const Json& test) {
    return text_of(test, "type") != "COMPARE_EQUAL" || !is_plain_column(test["left"]) ||
           !is_plain_column(test["right"]);
  });
  const Json* cte = query_.cte_of(from);
  const bool reads_filtered_rows =
      any_part(cte != nullptr ? *cte : from, [](const Json& part) { return has(part, "where_clause"); });
  const bool may_see_only_earlier_rows =
      is_filtered || reads_filtered_rows || has(call, "filter") || has_shifted_join || has_shifted_key;
  return may_see_only_earlier_rows ? Visibility::kUnknown : Visibility::kOwnTime;
}

}  // namespace headrace::sql
