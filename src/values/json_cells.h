// Converts JSON values to cells, for files and for the server's requests alike.
#pragma once

#include <simdjson.h>

#include "values/cell_converter.h"

namespace headrace {

/// Returns `text` with NaN and Infinity replaced by null. Python's json module writes them, though JSON forbids them.
[[nodiscard]] std::string with_nulls_for_nans(std::string_view text);

/// Returns a string's contents, "" for null, and the minified JSON of any other value.
[[nodiscard]] std::string text_of(simdjson::dom::element value);

/// Appends a value that is not null. Returns false, and appends nothing, if the value does not fit the column.
[[nodiscard]] bool append_json(simdjson::dom::element value, const CellConverter& converter, BatchColumn& out);

}  // namespace headrace
