// The few ONNX messages that an export needs, in Protocol Buffers' wire format. Field numbers are from onnx.proto.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace headrace::onnx {

enum class Type : uint8_t { kFloat = 1, kUint8 = 2, kInt64 = 7, kString = 8, kDouble = 11 };

/// The name of a tensor in the graph.
using Tensor = std::string;
using Shape = std::vector<int64_t>;

struct Attribute {
  std::string name;
  std::variant<int64_t, std::string, std::vector<int64_t>, std::vector<float>, std::vector<std::string>> value;
};

class Graph {
 public:
  /// No tensor of the graph's own making gets a name that starts like one of `reserved`.
  explicit Graph(const std::vector<std::string>& reserved);

  /// Inputs and outputs have the shape [rows, 1].
  Tensor input(const std::string& name, Type type);
  void output(const std::string& name, Type type, const Tensor& value);

  Tensor constant(Type type, const Shape& shape, std::span<const std::byte> bytes);
  Tensor floats(std::span<const float> values, const Shape& shape) {
    return constant(Type::kFloat, shape, std::as_bytes(values));
  }
  Tensor integers(const std::vector<int64_t>& values) {
    return constant(Type::kInt64, {std::ssize(values)}, std::as_bytes(std::span(values)));
  }
  Tensor number(double value) { return constant(Type::kDouble, {}, std::as_bytes(std::span(&value, 1))); }
  Tensor strings(const std::vector<std::string>& values);

  /// An operator of the domain ai.onnx.ml if `is_ml`.
  Tensor node(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Attribute>& attributes = {},
              bool is_ml = false);
  Tensor cast(const Tensor& value, Type type) { return node("Cast", {value}, {{"to", static_cast<int64_t>(type)}}); }

  [[nodiscard]] std::string model(const std::string& description) const;

 private:
  Tensor new_name() { return prefix_ + std::to_string(next_++); }

  std::string prefix_ = "t";
  size_t next_ = 0;
  std::string bytes_;
};

}  // namespace headrace::onnx
