#pragma once

#include "io/text/record_cutter.h"
#include "values/cell_converter.h"

namespace headrace {

/// Works out the separator and quoting from the first lines, unless `options` gives them.
void detect_separator(const TextChunk& head, const ReadOptions& options, Dialect& dialect);

}  // namespace headrace
