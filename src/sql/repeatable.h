// Rewrites a query so that it gives the same result on every run. A parallel query would otherwise return its rows, and
// add its floats, in any order.
#pragma once

#include "sql/parsed_query.h"
#include "sql/sorting.h"

namespace headrace::sql {

/// The extra column of a numbered view, which holds each row's position in its table.
inline constexpr const char* kRowNumber = "headrace row";

struct RepeatableQuery {
  std::string text;  ///< SQL that gives the user's columns under their own names.
  /// The query runs on one thread if it has parts that no rewrite can fix, such as first() or a window with ties.
  RunSettings settings;
  bool order_depends_on_target = false;  ///< The order depends on which column is the target.
  /// The table whose view must have kRowNumber, or "".
  std::string numbered_table;
  /// Returns the query with its order taken off, if that can be done.
  std::function<std::optional<UnsortedQuery>()> unsorted = [] { return std::nullopt; };
};

/// Describes how to order the rows for a model. The query's ORDER BY decides if it has one. Otherwise the rows keep
/// the order of `main_table` where possible, and as a last resort they are sorted by a hash.
struct RowOrder {
  std::string main_table;
  /// The target is the last tie-breaker, so that the labels of test rows do not move the training rows.
  std::string target;
  /// Redefines the main table's view, with or without kRowNumber.
  std::function<void(bool)> number;
};

/// Makes sums and means of floats exact, and sorts the rows by `order` if it is given. The tables' views must already
/// be defined. A query that cannot be rewritten safely runs as the user wrote it, on one thread.
[[nodiscard]] RepeatableQuery make_repeatable(Database& database, const Functions& functions, const ParsedQuery& query,
                                              const std::vector<ResultColumn>& columns,
                                              const std::optional<RowOrder>& order);

}  // namespace headrace::sql
