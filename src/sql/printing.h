// Prints parse trees as SQL. DuckDB's printer does not always keep a query's meaning, so the printed text is parsed
// again, and is returned only if that yields the same tree.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "sql/syntax.h"

namespace headrace::sql {

/// Thrown if a tree cannot be printed faithfully. Callers fall back on the user's own text, or skip an optional step.
class Unprintable : public std::exception {};

[[nodiscard]] std::string query_text(Database& database, const Json& node);
[[nodiscard]] std::string expression_text(Database& database, const Json& expression);
/// Prints the part of a query that follows FROM.
[[nodiscard]] std::string source_text(Database& database, const Json& source);
/// Returns a WITH clause that defines the CTEs of `scope`, or "" if there are none.
[[nodiscard]] std::string with_clause(Database& database, const std::vector<const Json*>& scope);

/// Returns the column name that DuckDB generates for an expression without an alias. The name must not be run as SQL.
[[nodiscard]] std::string generated_name(Database& database, const Json& expression);
/// Aliases each selected expression that is about to be rewritten with its current generated name. The names must not
/// change, because UNPIVOT and to_json turn them into values.
void pin_names(Database& database, Json& tree, const std::function<bool(const Json&)>& will_change);

}  // namespace headrace::sql
