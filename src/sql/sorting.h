// Sorts a query's result where DuckDB cannot. DuckDB's sort of wide rows slows down badly once it spills, and then runs
// out of memory. So DuckDB only gives each row a key, and headrace's own external sort orders the rows.
#pragma once

#include <optional>

#include "sql/syntax.h"

namespace headrace::sql {

/// One term of an ORDER BY.
struct SortTerm {
  size_t column = 0;  ///< A zero-based index among the query's columns.
  bool is_descending = false;
  bool has_nulls_first = false;
  /// Another column that the term may mean. Only DuckDB knows which, so the two must be equal in every row.
  std::optional<size_t> other_reading;
};

/// A query without its ORDER BY, and the order that it had.
struct UnsortedQuery {
  std::string text;  ///< It gives the result's columns, and then any others that only the order needs.
  std::vector<SortTerm> terms;
  bool keeps_order = false;  ///< Which rows it gives may depend on their order within the query.
};

/// Takes the outermost ORDER BY off a query whose result has `columns`. Returns nothing if there is none, or if it also
/// chooses rows, as with a LIMIT.
[[nodiscard]] std::optional<UnsortedQuery> without_order(Database& database, Json tree,
                                                         const std::vector<ResultColumn>& columns);

struct SortedCopy {
  std::string sorted;                                      ///< The whole query, for DuckDB to run.
  std::function<std::optional<UnsortedQuery>()> unsorted;  ///< It is called only if headrace may have to sort.
  std::vector<std::string> cells;  ///< The select list of `sorted`, in terms of t.c1, t.c2 and so on.
  uint64_t likely_rows = 0;
};

/// Writes the query's rows to a Parquet file in their order, and returns their number. It may leave DuckDB stopped.
uint64_t copy_sorted(Context& context, FileStore& files, Database& database, const SortedCopy& copy, const Path& path);

}  // namespace headrace::sql
