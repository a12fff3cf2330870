#include "serve/json_responses.h"

#include <charconv>

namespace headrace::serve {
namespace {

/// Appends the shortest numeral that reads back as the same number.
void append_numeral(auto value, std::string& out) {
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

void append_answer(const ServedModel& model, size_t output, double answer, std::string& out) {
  if (model.holds_labels(output)) {
    out += model.labels[static_cast<size_t>(answer)].json;
  } else if (model.outputs[output].type == ColumnType::kInteger) {
    append_numeral(static_cast<int64_t>(answer), out);
  } else if (std::isfinite(answer)) {
    append_numeral(answer, out);
  } else {
    out += "null";
  }
}

/// Closes a list or an object, replacing the comma after its last item.
void close(char bracket, std::string& out) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

}  // namespace

std::optional<size_t> encode_tensors(const Inference& inference, std::string& out) {
  const ServedModel& model = *inference.model;
  out += model.response_start;
  if (!inference.id.empty()) out.append(R"(,"id":)").append(json_string(inference.id));
  out += R"(,"outputs":[)";
  std::string binary;
  for (const auto [index, is_binary] : inference.outputs) {
    out.append(R"({"name":)").append(model.output_json[index]);
    out.append(R"(,"datatype":")").append(datatype_of(model.outputs[index].type)).append(R"(","shape":[)");
    append_numeral(inference.rows(), out);
    if (is_binary) {
      const size_t start = binary.size();
      inference.append_binary(index, binary);
      out += R"(,1],"parameters":{"binary_data_size":)";
      append_numeral(binary.size() - start, out);
    } else {
      out += R"(,1],"data":[)";
      for (const double answer : inference.answers(index)) {
        append_answer(model, index, answer, out);
        out += ',';
      }
    }
    close(is_binary ? '}' : ']', out);
    out += "},";
  }
  close(']', out);
  out += '}';
  if (std::ranges::none_of(inference.outputs, &Inference::Output::is_binary)) return std::nullopt;
  const size_t json_bytes = out.size();
  out += binary;
  return json_bytes;
}

void encode_records(const Inference& inference, bool as_list, std::string& out) {
  const ServedModel& model = *inference.model;
  if (as_list) out += '[';
  for (size_t row = 0; row < inference.rows(); ++row) {
    out += '{';
    for (size_t output = 0; output < model.outputs.size(); ++output) {
      out += model.output_json[output];
      out += ':';
      append_answer(model, output, inference.answers(output)[row], out);
      out += ',';
    }
    close('}', out);
    if (as_list) out += ',';
  }
  if (as_list) close(']', out);
  out += '\n';
}

}  // namespace headrace::serve
