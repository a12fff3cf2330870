// A sheet of an .xlsx workbook, as text that is then read as a CSV is. So titles, headers and totals are found alike.
#pragma once

#include "headrace/options.h"
#include "io/unpack/byte_stream.h"
#include "values/layout.h"

namespace headrace {

/// XML cannot hold these characters, so no cell needs quotes, and a line's number is its row's.
inline constexpr char kSheetSeparator = '\x1f';
inline constexpr char kSheetNewline = '\x1e';

/// Fills in the dialect for the sheet that the options name, or else for the only one with cells.
void choose_sheet(const SourceFile& file, const ReadOptions& options, Dialect& dialect);

[[nodiscard]] std::unique_ptr<ByteStream> open_sheet(const SourceFile& file, const Dialect& dialect);

}  // namespace headrace
