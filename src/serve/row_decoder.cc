#include "serve/row_decoder.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "kernels/kernels.h"
#include "values/limits.h"

namespace headrace::serve {
namespace {

using Element = simdjson::dom::element;

constexpr std::array<std::string_view, 14> kDatatypes{"BYTES", "FP64",  "INT64",  "BOOL",   "FP32",   "INT32", "INT16",
                                                      "INT8",  "UINT8", "UINT16", "UINT32", "UINT64", "FP16",  "BF16"};

float half_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  const float significand = fraction + (exponent > 0 ? 1024 : 0);
  const float size = exponent == 31 ? NAN : std::ldexp(significand, std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

/// Parses invalid JSON again to say where it goes wrong, which simdjson does not report.
std::string describe_json_error(const std::string& text) {
  try {
    std::ignore = nlohmann::json::parse(text, [](int depth, auto, const auto&) {
      if (depth > static_cast<int>(kMaxNesting)) throw std::length_error("too deep");
      return false;
    });
  } catch (const nlohmann::json::parse_error& error) {
    return error.byte > text.size() ? ": it ends too soon" : formatted(": it goes wrong at about byte {}", error.byte);
  } catch (const std::exception&) {
    return ": it has a number that is too large, or is nested too deep";
  }
  return "";
}

}  // namespace

Element parse_json(simdjson::dom::parser& parser, std::string_view text, std::string_view what) {
  if (parser.max_depth() != kMaxNesting + 1) std::ignore = parser.allocate(0, kMaxNesting + 1);
  parser.number_as_string(true);
  Element root;
  simdjson::error_code error = text.empty() ? simdjson::EMPTY : parser.parse(text.data(), text.size()).get(root);
  if (error != simdjson::SUCCESS && error != simdjson::DEPTH_ERROR)
    error = parser.parse(with_nulls_for_nans(text)).get(root);
  if (error == simdjson::MEMALLOC) throw Refusal::no_memory();
  if (error == simdjson::DEPTH_ERROR) throw Refusal(formatted("{} is nested more than {} deep", what, kMaxNesting));
  if (error != simdjson::SUCCESS)
    throw Refusal(formatted("{} is not JSON{}", what, describe_json_error(with_nulls_for_nans(text))));
  return root;
}

void RowDecoder::begin(Inference& inference, size_t body_bytes) {
  inference_ = &inference;
  model_ = inference.model.get();
  const Schema& inputs = model_->inputs();
  // Two bytes of text can be a list item, which may make two values, and each value is copied as often as a cell is.
  const bool has_sparse = !model_->model().transforms.sparse.empty();
  inference.memory.take(inputs.size() * (sizeof(BatchColumn) + 96) + (has_sparse ? 48 * body_bytes : 0));
  batch_.columns.resize(inputs.size());
  batch_.clear();
  for (size_t c = 0; c < inputs.size(); ++c) batch_.columns[c].kind = kind_of(inputs[c].type);
  is_given_.assign(inputs.size(), false);
  forms_.assign(inputs.size(), 0);
  knows_rows_ = false;
  has_grown_ = has_sparse || inputs.size() > kKiB;
  unused_name_.clear();
}

void RowDecoder::expect_rows(int64_t rows, std::string_view input) {
  if (knows_rows_) {
    if (std::cmp_equal(rows, batch_.rows)) return;
    throw Refusal(formatted("input {} has {}, but those before it have {}", quote(input), plural(rows, "row"),
                            format_count(batch_.rows)));
  }
  knows_rows_ = true;
  if (std::cmp_greater(rows, max_rows_)) {
    throw Refusal(Status::kTooLarge,
                  formatted("{} has {}, and the limit is {}. Send fewer at a time, or raise --max-rows.",
                            input.empty() ? "the request" : "input " + quote(input), plural(rows, "row"),
                            format_count(max_rows_)));
  }
  batch_.rows = rows;
  has_grown_ |= batch_.rows > 64 && batch_.rows * batch_.columns.size() > 16 * kKiB;
  inference_->memory.take(batch_.rows * model_->row_bytes);
}

std::optional<size_t> RowDecoder::find_column(std::string_view name) {
  const std::optional<size_t> column = model_->find_input(name);
  if (!column && unused_name_.empty()) unused_name_ = name.substr(0, 256);
  return column;
}

std::optional<size_t> RowDecoder::open_tensor(std::string_view name, std::string_view datatype,
                                              std::span<const int64_t> shape) {
  const std::optional<size_t> column = find_column(name);
  if (!column) return std::nullopt;
  if (is_given_[*column]) throw Refusal(formatted("input {} is given twice", quote(name)));
  if (std::ranges::find(kDatatypes, datatype) == kDatatypes.end()) {
    throw Refusal(formatted("input {} has the unknown datatype {}. Send it as {}.", quote(name), quote(datatype),
                            datatype_of(model_->inputs()[*column].type)));
  }
  if (shape.empty() || shape.size() > 2 || shape[0] < 0 || (shape.size() == 2 && shape[1] != 1))
    throw Refusal(formatted("input {} must have the shape [rows, 1]", quote(name)));
  expect_rows(shape[0], name);
  mark(*column);
  return column;
}

void RowDecoder::expect_elements(size_t column, size_t count) const {
  if (count == batch_.rows) return;
  throw Refusal(formatted("input {} has {}, but its shape says {}", quote(model_->inputs()[column].name),
                          plural(count, "element"), format_count(batch_.rows)));
}

template <class Stored>
void RowDecoder::add_elements(size_t column, std::string_view bytes, auto value_of) {
  if (bytes.size() != batch_.rows * sizeof(Stored)) {
    throw Refusal(formatted("input {} has {}, but its shape and datatype make {}", quote(model_->inputs()[column].name),
                            plural(bytes.size(), "byte"), format_count(batch_.rows * sizeof(Stored))));
  }
  BatchColumn& out = batch_.columns[column];
  const bool is_time = model_->inputs()[column].type == ColumnType::kTime;
  const CellConverter converter = model_->converter(column);
  for (size_t row = 0; row < batch_.rows; ++row) {
    Stored stored;
    std::memcpy(&stored, bytes.data() + row * sizeof(stored), sizeof(stored));
    const auto value = value_of(stored);
    if (out.kind == CellKind::kNumber) {
      const auto number = static_cast<double>(value);
      if (!is_time) {
        out.numbers.push_back(number);
      } else if (!converter.can_be_time(number) || !converter.append_number(number, out)) {
        reject(column, format_number(number));
      }
    } else if constexpr (std::is_same_v<decltype(value), const bool>) {
      add_text(column, value ? "true" : "false");
    } else if constexpr (std::is_same_v<decltype(value), const double>) {
      add_text(column, std::isnan(value) ? "" : format_number(value));
    } else {
      std::array<char, 32> digits;
      const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
      add_text(column, std::isnan(static_cast<double>(value)) ? "" : std::string_view(digits.data(), end));
    }
  }
}

void RowDecoder::add_binary(size_t column, std::string_view datatype, std::string_view bytes) {
  const auto as = [&]<class Stored>(std::string_view name, Stored) {
    if (datatype == name) add_elements<Stored>(column, bytes, std::identity());
    return datatype == name;
  };
  if (as("FP64", double{}) || as("INT64", int64_t{}) || as("FP32", float{}) || as("INT32", int32_t{}) ||
      as("INT16", int16_t{}) || as("INT8", int8_t{}) || as("UINT64", uint64_t{}) || as("UINT32", uint32_t{}) ||
      as("UINT16", uint16_t{}) || as("UINT8", uint8_t{}))
    return;
  if (datatype == "BOOL") return add_elements<uint8_t>(column, bytes, [](uint8_t byte) { return byte != 0; });
  if (datatype == "FP16") return add_elements<uint16_t>(column, bytes, half_value);
  if (datatype == "BF16")
    return add_elements<uint16_t>(column, bytes, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  size_t count = 0;
  for (constexpr size_t kPrefix = sizeof(uint32_t); !bytes.empty(); ++count) {
    const uint64_t size = bytes.size() < kPrefix ? bytes.size() : detail::load<uint32_t>(&bytes.front());
    if (kPrefix + size > bytes.size())
      throw Refusal(formatted("input {} ends inside element {}", quote(model_->inputs()[column].name), count + 1));
    if (count < batch_.rows) add_text(column, bytes.substr(kPrefix, size));
    bytes.remove_prefix(kPrefix + size);
  }
  expect_elements(column, count);
}

void RowDecoder::add_text(size_t column, std::string_view text) {
  const ColumnType type = model_->inputs()[column].type;
  if (kind_of(type) == CellKind::kNumber) return add_number_text(column, text);
  if (model_->converter(column).append_text(text, batch_.columns[column])) {
    const Cells<uint32_t>& hashes = batch_.columns[column].hashes;
    if (!hashes.empty() && hashes.back() != kMissingCategory) forms_[column] |= form_of_cell(trim(text));
    return;
  }
  if (type != ColumnType::kList) throw bad_cell(column, text);
  const Reservation parsing = inference_->memory.borrow(kJsonExpansion * text.size());
  simdjson::dom::parser parser;
  add_list(column, parse_json(parser, text, place(column) + ", which holds a list,"));
}

// In a file, the other cells decide the decimal mark and the order of day and month. Here each cell must decide alone.
void RowDecoder::add_number_text(size_t column, std::string_view text) {
  const bool is_time = model_->inputs()[column].type == ColumnType::kTime;
  double value = 0;
  double other_value = 0;
  const bool fits = model_->converter(column).number(text, value);
  const std::optional<CellConverter> other = model_->other_converter(column);
  const bool may_be_ambiguous =
      !model_->knows_usual_form(column) && (is_time || text.find(',') != std::string_view::npos);
  const bool fits_other = other && (!fits || may_be_ambiguous) && other->number(text, other_value);
  if (!fits && !fits_other) return reject(column, text);
  if (fits && fits_other && std::abs(value - other_value) > 0) {
    throw Refusal(formatted(
        "{}: {} {}", place(column), quote(text),
        is_time ? "could start with the day or the month. Write it as in 2026-01-31, or serve with --date-order."
                : "could have a decimal mark or a thousands mark. Send a number, or serve with --decimal."));
  }
  batch_.columns[column].numbers.push_back(fits ? value : other_value);
}

void RowDecoder::add_json(size_t column, Element value) {
  if (value.is_null()) return add_missing(column);
  if (value.is_string()) return add_text(column, value.get_string().value_unsafe());
  if (value.type() == simdjson::dom::element_type::BIGINT) return add_text(column, text_of(value));
  if (model_->inputs()[column].type == ColumnType::kList) return add_list(column, value);
  if (value.is_array() || value.is_object())
    throw Refusal(
        formatted("{}: it holds {}, not one value", place(column), value.is_array() ? "a list" : "an object"));
  if (model_->inputs()[column].type == ColumnType::kString) return add_text(column, text_of(value));
  if (!append_json(value, model_->converter(column), batch_.columns[column])) reject(column, text_of(value));
}

void RowDecoder::add_list(size_t column, Element value) {
  BatchColumn& out = batch_.columns[column];
  if (value.is_object()) {
    for (const auto [name, item] : simdjson::dom::object(value)) {
      if (item.is_number()) {
        out.push_value(category_hash(name), item.get_double().value_unsafe());
      } else if (!item.is_null()) {
        out.push_value(category_hash(std::string(name) + "=" + text_of(item)), 1);
      }
    }
    return out.end_cell();
  }
  if (!value.is_array()) throw bad_cell(column, text_of(value));
  for (const Element item : simdjson::dom::array(value)) {
    if (item.is_array() || item.is_object()) throw Refusal(place(column) + ": the list holds a list or an object");
  }
  std::ignore = append_json(value, model_->converter(column), out);
}

size_t RowDecoder::next_row(size_t column) const {
  const BatchColumn& cells = batch_.columns[column];
  return cells.numbers.size() + cells.hashes.size() + cells.offsets.size();
}

std::string RowDecoder::place(size_t column) const {
  return formatted("row {}, column {}", next_row(column), quote(model_->inputs()[column].name));
}

void RowDecoder::reject(size_t column, std::string_view text) {
  if (!model_->converter(column).append_missing_if_unused(batch_.columns[column])) throw bad_cell(column, text);
}

Refusal RowDecoder::bad_cell(size_t column, std::string_view text) const {
  return Refusal(on_one_line(model_->converter(column).bad_cell_error(formatted("row {}", next_row(column)), text)));
}

void RowDecoder::finish() {
  const bool has_none = std::ranges::count(is_given_, true) == 0;
  std::vector<std::string> absent;
  for (size_t c = 0; c < is_given_.size(); ++c) {
    BatchColumn& column = batch_.columns[c];
    const bool is_list = model_->inputs()[c].type == ColumnType::kList;
    const std::string& name = model_->inputs()[c].name;
    // A list may be left out, as in a sparse file, unless that looks like a mistake.
    const auto is_needed = [&] {
      return !is_list || has_none || (unused_name_.size() > 3 && !nearest(unused_name_, {&name, 1}).empty());
    };
    if (!is_given_[c] && (batch_.rows > 0 || !knows_rows_) && is_needed()) absent.push_back(name);
    if (is_list) column.append_missing(batch_.rows + 1 - column.offsets.size());
    if (column.kind == CellKind::kNumber) vector_kernels().canonicalise(column.numbers.data(), column.numbers.size());
    const CellConverter converter = model_->converter(c);
    converter.apply_null_numbers(column);
    if (const std::optional<Error> error = converter.wrong_kind(column, forms_[c], "the request"))
      throw Refusal(on_one_line(*error));
  }
  if (!absent.empty()) {
    const std::string close = unused_name_.empty() ? "" : nearest(unused_name_, absent);
    throw Refusal(formatted(
        "the request lacks {} that the model needs: {}. {}", plural(absent.size(), "input"), quote_list(absent),
        close.empty() ? "Where a value is unknown, send null, NaN or empty text."
                      : formatted("If {} means {}, rename it.", quote(unused_name_), quote(close))));
  }
  inference_->ticket.rows = pack_rows(batch_);
}

}  // namespace headrace::serve
