// A spreadsheet's row of sums, below its data or above it. It is known by its numbers, whatever it is called.
#pragma once

#include <optional>
#include <string_view>

#include "io/source/source.h"
#include "values/layout.h"

namespace headrace {

/// Whether one of the last rows of `tail`, or the first row of `head`, stands out enough to be worth `find_totals`.
[[nodiscard]] bool may_end_in_totals(std::string_view tail, const Dialect& dialect, uint64_t file_bytes);
[[nodiscard]] bool may_start_with_totals(std::string_view head, const Dialect& dialect, uint64_t file_bytes);

struct Totals {
  bool is_first_row = false;
  /// Where the rows of sums, means and notes at the end start.
  std::optional<TextPosition> last_rows;
  /// The line of a last row that is called a total, though its numbers are ordinary ones.
  std::optional<uint64_t> named_line;
};

/// Adds up all rows from `start` on. Throws if the last row is called a total and is far too large for data, but does
/// not hold the sums.
[[nodiscard]] Totals find_totals(const SourceFile& file, const Dialect& dialect, TextPosition start);

}  // namespace headrace
