#include "export/onnx_graph.h"

#include <algorithm>

namespace headrace::onnx {
namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(uint64_t number, int64_t value) { return varint(number << 3) + varint(value); }

std::string field(uint64_t number, std::string_view bytes) {
  return (varint(number << 3 | 2) + varint(bytes.size())).append(bytes);
}

std::string_view raw(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class Items>
std::string repeated(uint64_t number, const Items& items) {
  std::string bytes;
  for (const auto& item : items) bytes += field(number, item);
  return bytes;
}

std::string value_info(const std::string& name, Type type) {
  const std::string shape = field(1, field(2, "rows")) + field(1, field(1, 1));
  return field(1, name) + field(2, field(1, field(1, static_cast<int64_t>(type)) + field(2, shape)));
}

std::string encode(const Attribute& attribute) {
  const auto& value = attribute.value;
  const auto typed = [&](int64_t type, const std::string& bytes) {
    return field(1, attribute.name) + bytes + field(20, type);
  };
  switch (value.index()) {
    case 0: return typed(2, field(3, std::get<0>(value)));
    case 1: return typed(3, field(4, std::get<1>(value)));
    case 2: return typed(7, repeated(8, std::get<2>(value)));
    case 3: return typed(6, field(7, raw(std::as_bytes(std::span(std::get<3>(value))))));
    default: return typed(8, repeated(9, std::get<4>(value)));
  }
}

}  // namespace

Graph::Graph(const std::vector<std::string>& reserved) {
  while (std::ranges::any_of(reserved, [&](const std::string& name) { return name.starts_with(prefix_); }))
    prefix_ += '_';
}

Tensor Graph::input(const std::string& name, Type type) {
  bytes_ += field(11, value_info(name, type));
  return name;
}

void Graph::output(const std::string& name, Type type, const Tensor& value) {
  bytes_ += field(1, field(1, value) + field(2, name) + field(4, "Identity")) + field(12, value_info(name, type));
}

Tensor Graph::constant(Type type, const Shape& shape, std::span<const std::byte> bytes) {
  Tensor name = new_name();
  bytes_ += field(5, repeated(1, shape) + field(2, static_cast<int64_t>(type)) + field(8, name) + field(9, raw(bytes)));
  return name;
}

Tensor Graph::strings(const std::vector<std::string>& values) {
  Tensor name = new_name();
  bytes_ += field(5, field(1, std::ssize(values)) + field(2, static_cast<int64_t>(Type::kString)) +
                         repeated(6, values) + field(8, name));
  return name;
}

Tensor Graph::node(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Attribute>& attributes,
                   bool is_ml) {
  Tensor name = new_name();
  std::string node = repeated(1, inputs) + field(2, name) + field(4, op) + field(7, is_ml ? "ai.onnx.ml" : "");
  for (const Attribute& attribute : attributes) node += field(5, encode(attribute));
  bytes_ += field(1, node);
  return name;
}

std::string Graph::model(const std::string& description) const {
  return field(1, 8) + field(2, "headrace") + field(6, description) + field(7, bytes_ + field(2, "model")) +
         field(8, field(1, "") + field(2, 17)) + field(8, field(1, "ai.onnx.ml") + field(2, 3));
}

}  // namespace headrace::onnx
