// A parallel query gives its rows in any order, and adds its floats in any order. These rewrites settle both.
#pragma once

#include "sql/parsed_query.h"

namespace headrace::sql {

/// The column of a numbered view: each row's place in its table.
inline constexpr const char* kRowNumber = "headrace row";

struct RepeatableQuery {
  std::string text;  ///< It gives the user's columns, under their names.
  /// It is serial if it has parts that no rewrite settles, such as first() or a window with ties.
  Manner manner;
  bool order_depends_on_target = false;  ///< On which column that is, and not on its values.
  /// The table whose view must have kRowNumber, or "".
  std::string numbered_table;
};

/// The order that a model's rows come in, which follows from the data alone: that of ORDER BY, else that of
/// `main_table` if it is given and can be followed, else that of a hash.
struct RowOrder {
  std::string main_table;
  /// It breaks only the last ties, so that test rows' labels do not move the training rows.
  std::string target;
  /// Redefines the main table's view, with or without kRowNumber.
  std::function<void(bool)> number;
};

/// Float sums and means become exact, and the rows get `order`, if there is one. The tables' views are defined. A query
/// that cannot be rewritten for certain runs as the user wrote it, on one thread.
[[nodiscard]] RepeatableQuery make_repeatable(Database& database, const Functions& functions, const ParsedQuery& query,
                                              const std::vector<ResultColumn>& columns,
                                              const std::optional<RowOrder>& order);

}  // namespace headrace::sql
