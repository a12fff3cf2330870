// JSON values as cells, for files and for requests alike.
#pragma once

#include <simdjson.h>

#include "values/cell_converter.h"

namespace headrace {

/// Python's json module writes NaN and Infinity, which JSON does not have.
[[nodiscard]] std::string with_nulls_for_nans(std::string_view text);

/// A string's contents, "" for null, and otherwise the value as it is written.
[[nodiscard]] std::string text_of(simdjson::dom::element value);

/// Appends a value that is not null. Returns false, having appended nothing, if it does not fit the column.
[[nodiscard]] bool append_json(simdjson::dom::element value, const CellConverter& converter, BatchColumn& out);

}  // namespace headrace
