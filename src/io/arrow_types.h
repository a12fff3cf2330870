// Small predicates and casts for Arrow's data types.
#pragma once

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <arrow/extension_type.h>
#include <algorithm>

namespace headrace {

template <class To, class From>
const To& as(const From& from) {
  return static_cast<const To&>(from);
}

/// Returns the type of the values behind any dictionary or extension type.
inline const arrow::DataType& value_type(const arrow::DataType& type) {
  if (type.id() == arrow::Type::EXTENSION) return value_type(*as<arrow::ExtensionType>(type).storage_type());
  if (type.id() == arrow::Type::DICTIONARY) return value_type(*as<arrow::DictionaryType>(type).value_type());
  return type;  // NOLINT(bugprone-return-const-ref-from-parameter): types belong to their schema.
}

inline bool is_text(arrow::Type::type id) {
  return arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id) || id == arrow::Type::FIXED_SIZE_BINARY;
}

inline bool is_uuid(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION && as<arrow::ExtensionType>(type).extension_name() == "arrow.uuid";
}

/// Whether `type` is or contains a string view type. A slice of such an array keeps all of the array's text alive.
[[nodiscard]] inline bool has_views(const arrow::DataType& type) {
  return arrow::is_binary_view_like(type.id()) ||
         std::ranges::any_of(type.fields(), [](const auto& field) { return has_views(*field->type()); });
}

/// Whether `type` is a dictionary of string views, as Polars' categoricals are. Arrow cannot write one to Parquet.
[[nodiscard]] inline bool is_dictionary_of_views(const arrow::DataType& type) {
  return type.id() == arrow::Type::DICTIONARY && arrow::is_binary_view_like(value_type(type).id());
}

}  // namespace headrace
