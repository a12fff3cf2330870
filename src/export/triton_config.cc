#include "export/triton_config.h"

#include <set>

#include "base/text.h"

namespace headrace {
namespace {

/// Returns a string literal of protobuf's text format.
std::string literal(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    escaped += byte < ' ' || byte > '~' || c == '"' || c == '\\' ? formatted("\\{:03o}", byte) : std::string{c};
  }
  return '"' + escaped + '"';
}

const char* data_type(onnx::Type type) {
  if (type == onnx::Type::kString) return "TYPE_STRING";
  return type == onnx::Type::kInt64 ? "TYPE_INT64" : "TYPE_FP64";
}

std::string first_line(std::string_view rest) {
  return formatted("# headrace export will not replace this file once it is edited. Checksum: {:016x}\n", hash64(rest));
}

std::string settings(const std::string& name, const Exported& onnx_model, const std::vector<uint32_t>& gpus) {
  constexpr int kMaxBatchRows = 8192;
  std::string text =
      formatted("name: {}\nbackend: \"onnxruntime\"\nmax_batch_size: {}\n", literal(name), kMaxBatchRows);
  for (const auto& [field, tensors] :
       {std::pair("input", &onnx_model.inputs), std::pair("output", &onnx_model.outputs)}) {
    for (const std::string& tensor : *tensors) {
      text += formatted("{} {{ name: {} data_type: {} dims: [1] }}\n", field, literal(tensor),
                        data_type(onnx_model.types.at(tensor)));
    }
  }
  text += "dynamic_batching { max_queue_delay_microseconds: 100 }\nresponse_cache { enable: true }\n";
  if (gpus.empty()) return text + "instance_group { kind: KIND_CPU count: 1 }\n";
  std::vector<std::string> numbers;
  for (const uint32_t gpu : std::set(gpus.begin(), gpus.end())) numbers.push_back(std::to_string(gpu));
  return text + formatted("instance_group {{ kind: KIND_GPU count: 1 gpus: [{}] }}\n", join(numbers, ", "));
}

}  // namespace

std::string triton_config(const std::string& name, const Exported& onnx_model, const std::vector<uint32_t>& gpus) {
  const std::string text = settings(name, onnx_model, gpus);
  return first_line(text) + text;
}

bool is_unedited_triton_config(std::string_view text) {
  return text.starts_with(first_line(text.substr(text.find('\n') + 1)));
}

}  // namespace headrace
