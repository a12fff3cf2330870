// Parse trees as text. DuckDB's printer does not always keep a query's meaning, so each text is parsed again, and is
// given out only if that brings back the tree.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "sql/syntax.h"

namespace headrace::sql {

/// No text is known to mean just what the tree does. Whoever catches it goes on with the user's own text, or without.
class Unprintable : public std::exception {};

[[nodiscard]] std::string query_text(Database& database, const Json& node);
[[nodiscard]] std::string expression_text(Database& database, const Json& expression);
/// Of what stands after FROM.
[[nodiscard]] std::string source_text(Database& database, const Json& source);
/// The WITH that defines these CTEs, to stand before a SELECT. It is "" for none.
[[nodiscard]] std::string with_clause(Database& database, const std::vector<const Json*>& scope);

/// What DuckDB calls the column of an expression without an alias. It is for people to read, and never to run.
[[nodiscard]] std::string generated_name(Database& database, const Json& expression);
/// Gives their generated names, as aliases, to the selected expressions that have a part which is about to change. A
/// query can turn such a name into a value, as UNPIVOT and to_json do.
void pin_names(Database& database, Json& tree, const std::function<bool(const Json&)>& will_change);

}  // namespace headrace::sql
