// Converts a cell of an Arrow array to JSON.
#pragma once

#include <arrow/type_fwd.h>

#include <nlohmann/json_fwd.hpp>

namespace headrace {

/// Returns a cell of any type as JSON. A struct or a map becomes an object.
[[nodiscard]] nlohmann::ordered_json json_at(const arrow::Array& array, int64_t row);

}  // namespace headrace
