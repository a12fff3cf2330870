#include "values/json_cells.h"

namespace headrace {

using Element = simdjson::dom::element;

std::string with_nulls_for_nans(std::string_view text) {
  std::string mended;
  for (bool in_string = false; !text.empty();) {
    size_t word_size = 0;
    for (const std::string_view candidate : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && text.starts_with(candidate)) word_size = candidate.size();
    }
    if (word_size > 0) {
      mended += "null";
      text.remove_prefix(word_size);
      continue;
    }
    if (text[0] == '"') in_string = !in_string;
    const size_t step = std::min<size_t>(text[0] == '\\' ? 2 : 1, text.size());
    mended += text.substr(0, step);
    text.remove_prefix(step);
  }
  return mended;
}

std::string text_of(Element value) {
  if (value.is_null()) return "";
  return value.is_string() ? std::string(value.get_string().value_unsafe()) : simdjson::minify(value);
}

bool append_json(Element value, const CellConverter& converter, BatchColumn& out) {
  if (value.is_string()) return converter.append_text(value.get_string().value_unsafe(), out);
  if (converter.plan().target.type == ColumnType::kTime) {
    const bool can_be_time = value.is_number() && converter.can_be_time(value.get_double().value_unsafe());
    if (!can_be_time) return false;
  }
  if (value.is_bool()) return converter.append_boolean(value.get_bool().value_unsafe(), out);
  if (value.is_number() && out.kind == CellKind::kNumber)
    return converter.append_number(value.get_double().value_unsafe(), out);
  if (!value.is_array() || converter.plan().target.type != ColumnType::kList)
    return converter.append_text(text_of(value), out);
  const bool needs_names = converter.plan().source.rules.list_role != ListRole::kVector;
  int64_t position = 0;
  for (const Element item : simdjson::dom::array(value)) {
    const auto number = item.is_number() ? std::optional(item.get_double().value_unsafe()) : std::nullopt;
    converter.push_item(position++, number,
                        needs_names || !number ? category_hash(trim(text_of(item))) : kMissingCategory, out);
  }
  out.end_cell();
  return true;
}

}  // namespace headrace
