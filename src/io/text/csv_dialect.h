#pragma once

#include "io/text/cell_converter.h"
#include "io/text/record_cutter.h"

namespace headrace {

struct CsvShape {
  std::vector<std::string> names;  ///< One for each field. Empty ones have no name in the file.
  size_t records_before_data = 0;  ///< Titles and the header.
  size_t titles = 0;
  bool has_header = true;
};

/// Works out the separator and quoting from the first lines, unless `options` gives them.
void detect_separator(const TextChunk& head, const ReadOptions& options, Dialect& dialect);

/// Finds any title rows and the header, and sets the dialect's field count and header.
[[nodiscard]] CsvShape detect_header(const TextChunk& head, const ReadOptions& options, Dialect& dialect);

}  // namespace headrace
