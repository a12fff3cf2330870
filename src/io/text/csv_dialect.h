// Detects a CSV's separator and quoting.
#pragma once

#include "io/text/record_cutter.h"
#include "values/cell_converter.h"

namespace headrace {

/// Sets the dialect's separator and quoting from the first lines, unless `options` gives them.
void detect_separator(const TextChunk& head, const ReadOptions& options, Dialect& dialect);

}  // namespace headrace
