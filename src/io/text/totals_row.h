// Detects a spreadsheet's row of totals, below or above its data. The row is recognised mainly by its numbers.
#pragma once

#include <optional>
#include <string_view>

#include "io/layout.h"
#include "io/source/source.h"

namespace headrace {

/// These are cheap tests of whether one of the last rows of `tail`, or the first row of `head`, stands out enough to be
/// worth a full pass with `find_totals`.
[[nodiscard]] bool may_end_in_totals(std::string_view tail, const Dialect& dialect, uint64_t file_bytes);
[[nodiscard]] bool may_start_with_totals(std::string_view head, const Dialect& dialect, uint64_t file_bytes);

struct Totals {
  bool is_first_row = false;
  /// Where the closing rows of sums, means and notes start.
  std::optional<TextPosition> last_rows;
  /// The line of a last row that is called a total, though its numbers are ordinary ones.
  std::optional<uint64_t> named_line;
};

/// Adds up all rows from `start` on, to find rows of totals. Throws if the last row is called a total and is far too
/// large for data, but does not hold the sums.
[[nodiscard]] Totals find_totals(const SourceFile& file, const Dialect& dialect, TextPosition start);

}  // namespace headrace
