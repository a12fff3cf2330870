// Unpacks a sheet of an .xlsx workbook as separated text, so that the CSV code finds its titles, header and totals.
#pragma once

#include "headrace/options.h"
#include "io/layout.h"
#include "io/unpack/byte_stream.h"

namespace headrace {

/// XML cannot hold these characters, so no cell needs quotes, and line numbers equal row numbers.
inline constexpr char kSheetSeparator = '\x1f';
inline constexpr char kSheetNewline = '\x1e';

/// Fills in the dialect for the sheet that the options name, or else for the only one with cells.
void choose_sheet(const SourceFile& file, const ReadOptions& options, Dialect& dialect);

[[nodiscard]] std::unique_ptr<ByteStream> open_sheet(const SourceFile& file, const Dialect& dialect);

}  // namespace headrace
