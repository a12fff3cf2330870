#pragma once

#include <arrow/type_fwd.h>

#include <nlohmann/json_fwd.hpp>

namespace headrace {

/// A cell of any type. A struct or a map is an object.
[[nodiscard]] nlohmann::ordered_json json_at(const arrow::Array& array, int64_t row);

}  // namespace headrace
