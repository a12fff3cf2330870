// Parses SQL into DuckDB's parse trees, and searches them. A tree is the output of `json_serialize_sql`, without its
// positions in the text.
#pragma once

#include <nlohmann/json.hpp>
#include <set>

#include "sql/database.h"

namespace headrace::sql {

using Json = nlohmann::json;

/// Parses one SELECT statement. Throws a usage Error, which calls the text `what`, for anything else.
[[nodiscard]] Json parse_query(Database& database, const std::string& text, const std::string& what);
/// Whether DuckDB can run a query but cannot give its tree, as for an UNPIVOT of COLUMNS(*).
[[nodiscard]] bool has_no_tree(Database& database, const std::string& text, const std::string& what);
/// Returns `SELECT * FROM query('...')`, so that the user's text stays inside a string literal.
[[nodiscard]] std::string select_all(const std::string& text);
[[nodiscard]] Json parse_expression(Database& database, const std::string& text, const std::string& what);

/// Returns the string member `key`, or "" if `tree` has no such member.
[[nodiscard]] std::string text_of(const Json& tree, const char* key);
/// Whether the member exists, and is neither null nor an empty list.
[[nodiscard]] bool has(const Json& tree, const char* key);

/// Visits each object of a tree, parents first. Skips the children of an object for which `visit` returns false.
template <class Tree>
void walk(Tree& tree, const auto& visit) {
  if (!tree.is_structured() || (tree.is_object() && !visit(tree))) return;
  for (Tree& child : tree) walk(child, visit);
}

/// Whether any object of the tree passes `test`. With `within_scope`, subqueries are not looked into.
[[nodiscard]] bool any_part(const Json& tree, const std::function<bool(const Json&)>& test, bool within_scope = false);
/// Returns the operands of the outermost ANDs of `condition`, or none if it is null.
[[nodiscard]] std::vector<Json> conjuncts(const Json& condition);
/// Returns the lower-case column name `x` for a call written as `x.abs()`, and "" for any other expression.
[[nodiscard]] std::string dot_call_column(const Json& expression);
/// Returns the unqualified, lower-case name of each column that `tree` refers to.
[[nodiscard]] std::set<std::string> column_references(const Json& tree);
/// Returns the node's first modifier of the given type, or null if it has none.
[[nodiscard]] const Json* find_modifier(const Json& node, std::string_view type);

}  // namespace headrace::sql
