#include "io/output/csv_text.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "io/arrow_status.h"
#include "io/columnar/arrow_json.h"
#include "io/columnar/arrow_values.h"
#include "values/parse_values.h"

namespace headrace {
namespace {

bool is_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  text = trim(text);
  if (text.empty() || std::string_view("=+-@").find(text[0]) == std::string_view::npos) return false;
  return text[0] == '=' || text[0] == '@' ||
         (text.size() > 1 && !parse_number(text, '.', true) && !parse_number(text, ',', true));
}

/// Appends the shortest text that parses back to `value`. A whole number gets ".0", so that it is read as a float.
void append_double(double value, std::string& out) {
  std::array<char, 32> digits;
  const std::string_view text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  out += text;
  if (value == std::floor(value) && text.find_first_of("ei") == std::string_view::npos) out += ".0";
}

}  // namespace

void CsvText::append_cell(std::string_view text, std::string& out) const {
  const bool escapes = !raw_ && is_formula(text);
  if (escapes) ++escaped_;
  const auto special = [&](char c) {
    return c == separator_ || c == '"' || c == '\n' || c == '\r' || c == ';' || c == '\t';
  };
  const bool quotes = std::ranges::any_of(text, special) || trim(text).size() != text.size();
  if (quotes) out += '"';
  if (escapes) out += '\'';
  while (quotes) {
    const size_t mark = text.find('"');
    if (mark == std::string_view::npos) break;
    out += text.substr(0, mark + 1);
    out += '"';
    text.remove_prefix(mark + 1);
  }
  out += text;
  if (quotes) out += '"';
}

void CsvText::append_header(const arrow::Schema& schema, std::string& out) const {
  for (int c = 0; c < schema.num_fields(); ++c) {
    append_cell(schema.field(c)->name(), out);
    out += c + 1 < schema.num_fields() ? separator_ : '\n';
  }
}

void CsvText::append_rows(const arrow::RecordBatch& batch, std::string& out) const {
  const std::vector<std::shared_ptr<arrow::Array>>& columns = batch.columns();
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    for (size_t c = 0; c < columns.size(); ++c) {
      const arrow::Array& column = *columns[c];
      if (column.IsNull(row)) {
        if (columns.size() == 1) out += "\"\"";
      } else if (column.type_id() == arrow::Type::DOUBLE) {
        append_double(static_cast<const arrow::DoubleArray&>(column).Value(row), out);
      } else if (column.type_id() == arrow::Type::STRING) {
        append_cell(static_cast<const arrow::StringArray&>(column).GetView(row), out);
      } else if (arrow::is_numeric(column.type_id())) {
        out += text_at(column, row);
      } else if (arrow::is_list_like(column.type_id())) {
        append_cell(json_at(column, row).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), out);
      } else {
        append_cell(text_at(column, row), out);
      }
      out += c + 1 < columns.size() ? separator_ : '\n';
    }
  }
}

}  // namespace headrace
