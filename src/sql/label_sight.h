// Which rows an aggregate or a window sees, from the place of the row that gets its value.
#pragma once

#include "sql/parsed_query.h"

namespace headrace::sql {

enum class Sight : uint8_t {
  kEarlier,  ///< Only rows of strictly earlier times.
  kUnknown,
  kTies,     ///< Earlier rows by an order in which rows share a time.
  kOwnTime,  ///< The row itself, those of its time, or later ones.
};

/// Runs a query of one boolean on the tables. It gives nothing if it cannot.
using Oracle = std::function<std::optional<bool>(const std::string&)>;

class SightFinder {
 public:
  /// `time` is the rows' time column, in lower case, if it is known.
  SightFinder(Database& database, const ParsedQuery& query, std::string time, const Oracle& oracle);

  /// `call` is an aggregate or a window in `select`.
  [[nodiscard]] Sight of(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const;
  /// For a column of `select`. It is kEarlier too unless that comes from the right side of an ASOF join.
  [[nodiscard]] Sight of_joined_column(const Json& column, const Json& select) const;

 private:
  [[nodiscard]] Sight of_asof(const Json& join) const;
  /// What a join's key is computed as, without the names of tables. `side` is the join's side that it comes from.
  [[nodiscard]] Json definition_of(const Json& key, const Json& side) const;
  void note_asof_side(const Json& tree, Sight sight);
  [[nodiscard]] Sight of_window(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const;
  [[nodiscard]] Sight of_aggregate(const Json& call, const Json& select) const;
  [[nodiscard]] Sight by_ties(const Json& call, const Json& select, const ParsedQuery::Scope& scope) const;
  /// Whether `tree` reads a table that the query also reads elsewhere.
  [[nodiscard]] bool rereads_a_table(const Json& tree) const;

  Database& database_;
  const ParsedQuery& query_;
  const std::string time_;
  const Oracle& oracle_;
  std::map<const Json*, Sight> asof_sides_;  ///< The SELECTs on the right side of an ASOF join.
};

}  // namespace headrace::sql
