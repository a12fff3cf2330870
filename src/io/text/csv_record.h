// Splits a CSV record into cells.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "io/layout.h"

namespace headrace {

enum class QuoteFault : uint8_t {
  kNone,
  kTextAfterQuote,  ///< As in `"5" disk`, which is read literally.
  kRunaway,         ///< A quote that never closes, or that closes in mid-cell on a later line.
};

/// Splits one record into cells, without their quotes or the padding outside them. It is slower than Arrow's parser,
/// and is used where that falls short: for detection, irregular quoting and precise error messages.
QuoteFault split_record(std::string_view record, const Dialect& dialect, std::vector<std::string>& cells);

inline bool all_empty(const std::vector<std::string>& cells) { return std::ranges::all_of(cells, &std::string::empty); }

/// Whether a record repeats the header, as happens where files were concatenated.
inline bool repeats_header(std::string_view record, const Dialect& dialect) {
  if (record.starts_with("\ufeff")) record.remove_prefix(3);
  return dialect.fields_per_record > 1 && !record.empty() && record == dialect.header;
}

}  // namespace headrace
