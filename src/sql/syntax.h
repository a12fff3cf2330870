// Queries as DuckDB's parse trees: what `json_serialize_sql` gives, without the places in the text.
#pragma once

#include <nlohmann/json.hpp>
#include <set>

#include "sql/database.h"

namespace headrace::sql {

using Json = nlohmann::json;

/// The node of one SELECT statement. Throws a usage Error, which names `what`, for anything else.
[[nodiscard]] Json parse_query(Database& database, const std::string& text, const std::string& what);
/// Whether DuckDB can run a query but cannot give its tree, as for an UNPIVOT of COLUMNS(*).
[[nodiscard]] bool has_no_tree(Database& database, const std::string& text, const std::string& what);
/// `SELECT * FROM` a user's query, which stays within quotes.
[[nodiscard]] std::string select_all(const std::string& text);
[[nodiscard]] Json parse_expression(Database& database, const std::string& text, const std::string& what);

/// A string member, or "" if `tree` is not an object that has it.
[[nodiscard]] std::string text_of(const Json& tree, const char* key);
/// Whether the member exists, and is neither null nor an empty list.
[[nodiscard]] bool has(const Json& tree, const char* key);

/// Visits each object of a tree, parents first, and goes into those for which `visit` returns true.
template <class Tree>
void walk(Tree& tree, const auto& visit) {
  if (!tree.is_structured() || (tree.is_object() && !visit(tree))) return;
  for (Tree& child : tree) walk(child, visit);
}

/// Whether any object of the tree passes `test`. With `within_scope`, subqueries are not looked into.
[[nodiscard]] bool any_part(const Json& tree, const std::function<bool(const Json&)>& test, bool within_scope = false);
/// The operands of an expression's outermost ANDs. None for null.
[[nodiscard]] std::vector<Json> conjuncts(const Json& condition);
/// For a call written as `x.abs()`, that column in lower case. Otherwise "".
[[nodiscard]] std::string dot_call_column(const Json& expression);
/// In lower case, the last name of each column reference.
[[nodiscard]] std::set<std::string> column_references(const Json& tree);
/// The node's first modifier of a type, or null.
[[nodiscard]] const Json* find_modifier(const Json& node, std::string_view type);

}  // namespace headrace::sql
