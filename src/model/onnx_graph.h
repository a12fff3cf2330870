// What a model needs in order to add itself to an ONNX graph. export/ writes the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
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

/// An ONNX graph that is being built. Each method adds a constant or a node, and returns the name of its result.
class Graph {
 public:
  virtual ~Graph() = default;

  virtual Tensor constant(Type type, const Shape& shape, std::span<const std::byte> bytes) = 0;
  /// Adds an operator of the standard domain.
  Tensor node(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Attribute>& attributes = {}) {
    return add_node("", op, inputs, attributes);
  }
  /// Adds an operator of the domain for classical machine learning.
  Tensor ml_node(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Attribute>& attributes) {
    return add_node(kMlDomain, op, inputs, attributes);
  }

  Tensor floats(std::span<const float> values, const Shape& shape) {
    return constant(Type::kFloat, shape, std::as_bytes(values));
  }
  /// Adds a matrix whose values lie row after row.
  Tensor matrix(std::span<const float> values, size_t rows, size_t columns) {
    return floats(values.first(rows * columns), {static_cast<int64_t>(rows), static_cast<int64_t>(columns)});
  }
  /// Adds a matrix whose column c starts at `values[c * step]`.
  Tensor matrix_of_columns(std::span<const float> values, size_t rows, size_t columns, size_t step) {
    std::vector<float> cells(rows * columns);
    for (size_t i = 0; i < cells.size(); ++i) cells[i] = values[i % columns * step + i / columns];
    return matrix(cells, rows, columns);
  }
  Tensor integers(const std::vector<int64_t>& values) {
    return constant(Type::kInt64, {std::ssize(values)}, std::as_bytes(std::span(values)));
  }
  Tensor number(double value) { return constant(Type::kDouble, {}, std::as_bytes(std::span(&value, 1))); }

  Tensor cast(const Tensor& value, Type type) { return node("Cast", {value}, {{"to", static_cast<int64_t>(type)}}); }
  /// Puts matrices side by side.
  Tensor concat(const std::vector<Tensor>& parts) { return node("Concat", parts, {{"axis", int64_t{1}}}); }
  /// Gathers the row of `table` for each slot.
  Tensor look_up(const Tensor& table, const Tensor& slots) { return node("Flatten", {node("Gather", {table, slots})}); }

 protected:
  static constexpr const char* kMlDomain = "ai.onnx.ml";

  virtual Tensor add_node(const std::string& domain, const std::string& op, const std::vector<Tensor>& inputs,
                          const std::vector<Attribute>& attributes) = 0;
};

/// The transformed features, in the order of FeatureShape. Each has the shape [rows, 1].
struct Features {
  std::vector<Tensor> dense;  ///< These tensors hold floats.
  std::vector<Tensor> slots;  ///< These tensors hold 64-bit integers.
};

}  // namespace headrace::onnx
