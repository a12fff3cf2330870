// Finds a CSV's header, and any title rows above it or row of units below it.
#pragma once

#include <string>
#include <vector>

#include "headrace/options.h"
#include "io/text/record_cutter.h"

namespace headrace {

/// What precedes a CSV's data, and the column names that it gives.
struct CsvShape {
  std::vector<std::string> names;  ///< One name for each field. It is empty if the file gives none.
  size_t records_before_data = 0;  ///< Titles, the header and any row of units.
  size_t titles = 0;
  bool has_header = true;
  bool has_units = false;
};

/// Finds any title rows and the header, and sets the dialect's field count and header. Throws if the first row could
/// equally be names or data.
[[nodiscard]] CsvShape detect_header(const TextChunk& head, const std::string& file_name, const ReadOptions& options,
                                     Dialect& dialect);

}  // namespace headrace
