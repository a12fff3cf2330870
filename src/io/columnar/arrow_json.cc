#include "io/columnar/arrow_json.h"

#include <arrow/scalar.h>

#include <nlohmann/json.hpp>

#include "io/arrow_status.h"
#include "io/columnar/arrow_values.h"

namespace headrace {

nlohmann::ordered_json json_at(const arrow::Array& array, int64_t row) {
  using Json = nlohmann::ordered_json;
  if (array.IsNull(row)) return nullptr;
  const bool is_object = array.type_id() == arrow::Type::STRUCT || array.type_id() == arrow::Type::MAP;
  Json json = is_object ? Json::object() : Json::array();
  if (array.type_id() == arrow::Type::STRUCT) {
    for (int f = 0; f < array.num_fields(); ++f)
      json[array.type()->field(f)->name()] = json_at(*static_cast<const arrow::StructArray&>(array).field(f), row);
  } else if (arrow::is_list_like(array.type_id())) {
    const auto items = static_cast<const arrow::BaseListScalar&>(*check(array.GetScalar(row))).value;
    for (int64_t i = 0; i < items->length(); ++i) {
      if (json.is_array()) {
        json.push_back(json_at(*items, i));
      } else {
        const auto& pairs = static_cast<const arrow::StructArray&>(*items);
        json[text_at(*pairs.field(0), i)] = json_at(*pairs.field(1), i);
      }
    }
  } else {
    const std::string text = text_at(array, row);
    const bool is_literal = arrow::is_numeric(array.type_id()) || array.type_id() == arrow::Type::BOOL;
    json = is_literal ? Json::parse(text, nullptr, false) : Json(text);
    if (json.is_discarded()) json = text;
  }
  return json;
}

}  // namespace headrace
