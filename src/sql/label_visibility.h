// Works out which rows an aggregate or a window can see, relative to the row that receives its value. The check for
// target leakage uses this.
#pragma once

#include "sql/parsed_query.h"

namespace headrace::sql {

/// The rows whose labels a computed value can see, from the safest to the least safe.
enum class Visibility : uint8_t {
  kEarlier,  ///< Only rows of strictly earlier times.
  kUnknown,
  kTies,     ///< Earlier rows, but the order has ties, so some share the row's time.
  kOwnTime,  ///< The row itself, rows of the same time, or later rows.
};

/// Runs a query that yields one boolean on the tables. Returns nothing if the query is not valid.
using Oracle = std::function<std::optional<bool>(const std::string&)>;

class VisibilityFinder {
 public:
  /// `time` is the lower-case name of the time column, or "" if none is known.
  VisibilityFinder(Database& database, const ParsedQuery& query, std::string time, const Oracle& oracle);

  /// Returns the visibility of `call`, which is an aggregate or a window function in `select`.
  [[nodiscard]] Visibility of(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const;
  /// Returns the visibility of a column of `select`. It is kEarlier unless it comes from an ASOF join's right side.
  [[nodiscard]] Visibility of_joined_column(const Json& column, const Json& select) const;

 private:
  [[nodiscard]] Visibility of_asof(const Json& join) const;
  /// Returns the expression that computes a join key, without table names. `side` is the key's side of the join.
  [[nodiscard]] Json definition_of(const Json& key, const Json& side) const;
  void note_asof_side(const Json& tree, Visibility visibility);
  [[nodiscard]] Visibility of_window(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const;
  [[nodiscard]] Visibility of_aggregate(const Json& call, const Json& select) const;
  /// Queries the data to see whether the window's order has ties, and returns kTies if so and kEarlier if not.
  [[nodiscard]] Visibility by_ties(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const;
  /// Whether `tree` reads a table that the query also reads elsewhere.
  [[nodiscard]] bool rereads_a_table(const Json& tree) const;

  Database& database_;
  const ParsedQuery& query_;
  const std::string time_;
  const Oracle& oracle_;
  std::map<const Json*, Visibility> asof_sides_;  ///< The visibility of each SELECT on the right side of an ASOF join.
};

}  // namespace headrace::sql
