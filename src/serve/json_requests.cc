#include "serve/json_requests.h"

namespace headrace::serve {
namespace {

using Element = simdjson::dom::element;
using Object = simdjson::dom::object;
using Array = simdjson::dom::array;

/// The thread keeps the parser's buffers after a body of up to this size.
constexpr size_t kSmallBody = 64 * kKiB;

template <class Wanted>
Wanted expect(Element value, const char* complaint) {
  Wanted wanted{};
  if (value.get(wanted) != simdjson::SUCCESS) throw Refusal(complaint);
  return wanted;
}

/// Checks each member of a `parameters` object, and returns the one called `name`.
std::optional<Element> parameter(Element parameters, std::string_view name) {
  std::optional<Element> found;
  if (parameters.is_null()) return found;
  for (const auto [key, value] : expect<Object>(parameters, "\"parameters\" must be an object")) {
    if (key == name) found = value;
    check_parameter(key);
  }
  return found;
}

bool flag(Element parameters, std::string_view name, bool otherwise) {
  const std::optional<Element> value = parameter(parameters, name);
  return value ? expect<bool>(*value, "\"binary_data\" and \"binary_data_output\" must be true or false") : otherwise;
}

void read_outputs(Element outputs, bool are_binary, Inference& inference) {
  for (const Element output : expect<Array>(outputs, "\"outputs\" must be a list")) {
    std::string_view name;
    bool is_binary = are_binary;
    for (const auto [key, value] : expect<Object>(output, "each of \"outputs\" must be an object")) {
      if (key == "name") name = expect<std::string_view>(value, "an output's \"name\" must be a string");
      if (key == "parameters") is_binary = flag(value, "binary_data", are_binary);
    }
    inference.want_output(name, is_binary);
  }
}

/// Removes the one-element list around a cell, since data may be nested by its shape, as in [[1], [2]].
Element unwrapped(Element value, bool holds_lists) {
  Array inner;
  if (value.get(inner) != simdjson::SUCCESS || inner.size() != 1) return value;
  const Element only = *inner.begin();
  const std::string_view text = only.is_string() ? only.get_string().value_unsafe() : "";
  const bool is_json_text = text.starts_with('[') || text.starts_with('{');
  return holds_lists && !is_json_text ? value : only;
}

/// Returns the length of an array. simdjson's own count saturates at 2^24 - 1.
size_t count_of(Array items) {
  return items.size() < 0xff'ffff ? items.size() : static_cast<size_t>(std::distance(items.begin(), items.end()));
}

}  // namespace

void JsonRequests::keep_buffers(const RequestBudget& budget) {
  if (!buffers_) buffers_ = budget.reserve_spare(kBufferBytes);
}

void JsonRequests::release_buffers() { *this = JsonRequests(max_rows_); }

void JsonRequests::decode(std::string_view json, size_t body_bytes, Inference& inference, auto read) {
  const bool is_large = json.size() > kSmallBody;
  const Reservation parsing = is_large ? inference.memory.borrow(kJsonExpansion * json.size()) : Reservation();
  if (!is_large && !buffers_) inference.memory.take(kJsonExpansion * json.size());
  const auto shrink = [&](JsonRequests*) {
    if (is_large || !buffers_) parser_ = simdjson::dom::parser();
    if (rows_.has_grown() || !buffers_) rows_ = RowDecoder(max_rows_);
  };
  const std::unique_ptr<JsonRequests, decltype(shrink)> at_end(this, shrink);
  rows_.begin(inference, body_bytes);
  read(parse_json(parser_, json, "the body"));
  rows_.finish();
}

void JsonRequests::decode_tensors(std::string_view body, size_t json_bytes, Inference& inference) {
  decode(body.substr(0, json_bytes), body.size(), inference, [&](Element root) {
    std::optional<Element> inputs;
    std::optional<Element> outputs;
    bool are_binary = false;
    for (const auto [key, value] :
         expect<Object>(root, "the body must be an object with \"inputs\". A list of records goes to /predict/NAME.")) {
      if (key == "inputs") inputs = value;
      if (key == "outputs" && !value.is_null()) outputs = value;
      if (key == "parameters") are_binary = flag(value, "binary_data_output", false);
      if (key == "id" && !value.is_null()) inference.set_id(expect<std::string_view>(value, "\"id\" must be a string"));
    }
    if (!inputs) throw Refusal("the body has no \"inputs\". Records go to /predict/NAME.");
    std::string_view binary = body.substr(json_bytes);
    for (const Element input : expect<Array>(*inputs, "\"inputs\" must be a list"))
      read_input(input, binary, inference);
    if (!binary.empty())
      throw Refusal(formatted("the body has {} that no input claims", plural(binary.size(), "byte")));
    if (outputs) read_outputs(*outputs, are_binary, inference);
    if (inference.outputs.empty()) inference.want_all_outputs(are_binary);
  });
}

void JsonRequests::read_input(Element input, std::string_view& binary, const Inference& inference) {
  std::optional<std::string_view> name;
  std::string_view datatype;
  std::array<int64_t, 3> shape{};
  size_t rank = 0;
  std::optional<Element> data;
  std::optional<Element> binary_size;
  for (const auto [key, value] : expect<Object>(input, "each of \"inputs\" must be an object")) {
    if (key == "name") {
      name = expect<std::string_view>(value, "an input's \"name\" must be a string");
    } else if (key == "data") {
      data = value;
    } else if (key == "datatype") {
      if (value.get(datatype) != simdjson::SUCCESS) datatype = "";
    } else if (Array sizes; key == "shape" && value.get(sizes) == simdjson::SUCCESS) {
      rank = 0;
      for (auto size = sizes.begin(); size != sizes.end() && rank < shape.size(); ++size, ++rank)
        shape[rank] = (*size).is_int64() ? (*size).get_int64().value_unsafe() : -1;
    } else if (key == "parameters") {
      binary_size = parameter(value, "binary_data_size");
    }
  }
  if (!name) throw Refusal("an input has no \"name\"");
  uint64_t size = 0;
  if (binary_size && (binary_size->get(size) != simdjson::SUCCESS || size > binary.size())) {
    throw Refusal(formatted("input {}: its \"binary_data_size\" is not a size within the {} left after the JSON",
                            quote(*name), plural(binary.size(), "byte")));
  }
  const std::string_view bytes = binary.substr(0, size);
  binary.remove_prefix(size);

  const std::optional<size_t> column = rows_.open_tensor(*name, datatype, std::span(shape).first(rank));
  if (!column) return;
  if (binary_size && !data) return rows_.add_binary(*column, datatype, bytes);
  if (binary_size || !data || !data->is_array())
    throw Refusal(formatted(R"(input {} needs either a list in "data", or a "binary_data_size")", quote(*name)));
  rows_.expect_elements(*column, count_of(Array(*data)));
  const bool holds_lists = inference.model->inputs()[*column].type == ColumnType::kList;
  for (const Element value : Array(*data)) rows_.add_json(*column, unwrapped(value, holds_lists));
}

bool JsonRequests::decode_records(std::string_view body, Inference& inference) {
  bool is_list = false;
  decode(body, body.size(), inference, [&](Element root) {
    is_list = !root.is_object();
    if (!is_list) {
      rows_.expect_rows(1, "");
      return read_record(root, 0, *inference.model);
    }
    const auto records = expect<Array>(root, "the body must be a list of records");
    rows_.expect_rows(static_cast<int64_t>(count_of(records)), "");
    size_t row = 0;
    for (const Element record : records) read_record(record, row++, *inference.model);
  });
  return is_list;
}

void JsonRequests::read_record(Element record, size_t row, const ServedModel& model) {
  if (!record.is_object()) throw Refusal(formatted("row {} is not a record, with a value for each column", row + 1));
  cells_.assign(model.inputs().size(), std::nullopt);
  find_cells(Object(record), "", model);
  for (size_t column = 0; column < cells_.size(); ++column) {
    if (cells_[column]) {
      rows_.mark(column);
      rows_.add_json(column, *cells_[column]);
    } else {
      rows_.add_missing(column);
    }
  }
}

// As in a file, {"a": {"b": 1}} has the column a.b.
void JsonRequests::find_cells(Object object, const std::string& prefix, const ServedModel& model) {
  for (const auto [key, value] : object) {
    const std::string joined = prefix.empty() ? std::string() : prefix + std::string(key);
    const std::string_view name = prefix.empty() ? key : joined;
    if (const std::optional<size_t> column = rows_.find_column(name)) {
      if (!cells_[*column] || name == model.inputs()[*column].name) cells_[*column] = value;
    } else if (value.is_object() && name.size() < kKiB) {
      find_cells(Object(value), std::string(name) + ".", model);
    }
  }
}

}  // namespace headrace::serve
