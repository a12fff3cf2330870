#include "sql/printing.h"

#include <cstring>

#include "base/format.h"

namespace headrace::sql {
namespace {

Json select_from(const Json& item, const Json& source) {
  return {{"type", "SELECT_NODE"},
          {"cte_map", {{"map", Json::array()}}},
          {"select_list", Json::array({item})},
          {"from_table", source},
          {"aggregate_handling", "STANDARD_HANDLING"}};
}

Json some_column() { return {{"class", "COLUMN_REF"}, {"type", "COLUMN_REF"}, {"column_names", {"x"}}}; }

std::string unchecked_text(Database& database, const Json& node) {
  const Json tree{{"statements", Json::array({{{"node", node}}})}};
  try {
    return database.value(formatted("SELECT json_deserialize_sql({})", literal(tree.dump())));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kResources || error.kind() == ErrorKind::kInterrupted) throw;
    throw Unprintable();
  }
}

/// DuckDB prints 1e3 as a DECIMAL, and `2.` as an integer.
bool is_misprinted_constant(const Json& part) {
  if (text_of(part, "class") != "CONSTANT") return false;
  const Json& type = part["value"]["type"];
  return text_of(type, "id") == "DOUBLE" || (text_of(type, "id") == "DECIMAL" && type["type_info"]["scale"] == 0);
}

/// DuckDB prints a cross join as a comma, which binds less tightly than the joins around it.
bool is_cross_join(const Json& part) { return text_of(part, "ref_type") == "CROSS"; }

/// Replaces cross joins and misprinted constants with equivalents that DuckDB prints correctly.
void respell(Database& database, Json& tree) {
  walk(tree, [&](Json& part) {
    if (is_cross_join(part))
      part.update({{"ref_type", "REGULAR"}, {"condition", parse_expression(database, "true", "a rewrite")}});
    if (!is_misprinted_constant(part)) return true;
    const Json& constant = part["value"];
    const bool is_double = text_of(constant["type"], "id") == "DOUBLE";
    const std::string digits =
        constant["value"].is_string() ? constant["value"].get<std::string>() : constant["value"].dump();
    if (constant["value"].is_structured()) throw Unprintable();  // It has over 18 digits.
    const std::string type =
        is_double ? "DOUBLE" : formatted("DECIMAL({}, 0)", constant["type"]["type_info"]["width"].dump());
    Json cast = parse_expression(database, formatted("{}::{}", literal(digits), type), "a rewrite");
    cast["alias"] = part["alias"];
    part = std::move(cast);
    return false;
  });
}

/// Whether `parsed` has every member that `wanted` has. Trees that are built here omit members that have defaults.
bool covers(const Json& parsed, const Json& wanted) {
  if (wanted.is_array()) return parsed.is_array() && std::ranges::equal(parsed, wanted, covers);
  if (!wanted.is_object()) return parsed == wanted;
  // A list of VALUES is printed in brackets, and so comes back within one more `SELECT * FROM`.
  if (text_of(wanted, "type") == "EXPRESSION_LIST" && text_of(parsed, "type") == "SUBQUERY")
    return covers(parsed["subquery"]["node"]["from_table"], wanted);
  for (const auto& [key, value] : wanted.items()) {
    if (!parsed.contains(key) || !covers(parsed[key], value)) return false;
  }
  return true;
}

}  // namespace

std::string generated_name(Database& database, const Json& expression) {
  return unchecked_text(database, select_from(expression, {{"type", "EMPTY"}})).substr(std::strlen("SELECT "));
}

void pin_names(Database& database, Json& tree, const std::function<bool(const Json&)>& will_change) {
  // The columns of a star keep their own names.
  const auto is_star = [](const Json& part) { return text_of(part, "class") == "STAR"; };
  walk(tree, [&](Json& part) {
    if (!part.contains("select_list")) return true;
    for (Json& item : part["select_list"]) {
      if (text_of(item, "alias").empty() && any_part(item, will_change) && !any_part(item, is_star, true))
        item["alias"] = generated_name(database, item);
    }
    return true;
  });
}

std::string query_text(Database& database, const Json& node) {
  Json tree = node;
  pin_names(database, tree, [](const Json& part) { return is_misprinted_constant(part) || is_cross_join(part); });
  respell(database, tree);
  const std::string text = unchecked_text(database, tree);
  try {
    if (covers(parse_query(database, text, "a rewrite"), tree)) return text;
  } catch (const Error& error) {
    if (error.code() != "bad_query") throw;
  }
  throw Unprintable();
}

std::string expression_text(Database& database, const Json& expression) {
  Json node = select_from(some_column(), {{"type", "EMPTY"}});
  node["where_clause"] = expression;
  node["where_clause"]["alias"] = "";
  return query_text(database, node).substr(std::strlen("SELECT x WHERE "));
}

std::string source_text(Database& database, const Json& source) {
  return query_text(database, select_from(some_column(), source)).substr(std::strlen("SELECT x FROM "));
}

std::string with_clause(Database& database, const std::vector<const Json*>& scope) {
  if (scope.empty()) return "";
  Json node = parse_query(database, "SELECT 1", "a rewrite");
  for (const Json* cte : scope) node["cte_map"]["map"].push_back(*cte);
  const std::string text = query_text(database, node);
  return text.substr(0, text.rfind("SELECT 1"));
}

}  // namespace headrace::sql
