// A parallel query gives its rows in any order, and adds its floats in any order. These rewrites settle both.
#pragma once

#include "sql/parsed_query.h"

namespace headrace::sql {

/// The column of a numbered view: each row's place in its table.
inline constexpr const char* kRowNumber = "headrace row";

struct RepeatableQuery {
  std::string text;  ///< It gives the user's columns, under their names.
  /// It has parts that no rewrite settles, such as first() or a window with ties, and so must run on one thread.
  bool is_serial = false;
  bool keeps_order = true;
  /// The table whose view must have kRowNumber, or "".
  std::string numbered_table;
};

/// Float sums and means become exact. If `orders_rows`, the rows come in an order that follows from the data alone:
/// that of ORDER BY, else that of `main_table` if it is given and can be followed, else that of a hash.
/// The tables' views are defined, and `number` redefines that of `main_table`, with or without kRowNumber.
[[nodiscard]] RepeatableQuery make_repeatable(Database& database, const Functions& functions, const ParsedQuery& query,
                                              const std::vector<ResultColumn>& columns, bool orders_rows,
                                              const std::string& main_table, const std::function<void(bool)>& number);

/// `SELECT * FROM` a user's query, which stays within quotes.
[[nodiscard]] std::string select_all(const std::string& text);

}  // namespace headrace::sql
