#pragma once

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

namespace headrace {

/// Whether the type or any inside it is a view of text. A slice of such an array keeps all of the array's text alive.
[[nodiscard]] inline bool has_views(const arrow::DataType& type) {
  return arrow::is_binary_view_like(type.id()) ||
         std::ranges::any_of(type.fields(), [](const auto& field) { return has_views(*field->type()); });
}

}  // namespace headrace
