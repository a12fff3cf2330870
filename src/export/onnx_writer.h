#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <onnx.pb.h>

#include "model/onnx_graph.h"

namespace headrace::onnx {

/// Builds an ONNX file.
class Writer final : public Graph {
 public:
  /// The names that the writer generates for tensors never clash with those in `reserved`.
  explicit Writer(const std::vector<std::string>& reserved);

  /// Inputs and outputs have the shape [rows, 1].
  Tensor input(const std::string& name, Type type);
  void output(const std::string& name, Type type, const Tensor& value);
  Tensor constant(Type type, const Shape& shape, std::span<const std::byte> bytes) override;
  Tensor strings(const std::vector<std::string>& values);

  /// Returns the file's bytes.
  [[nodiscard]] std::string finish(const std::string& description);

 private:
  Tensor add_node(const std::string& domain, const std::string& op, const std::vector<Tensor>& inputs,
                  const std::vector<Attribute>& attributes) override;
  wire::TensorProto& add_initializer(Type type, const Shape& shape);
  Tensor new_name() { return prefix_ + std::to_string(next_++); }

  wire::ModelProto model_;
  wire::GraphProto& graph_ = *model_.mutable_graph();
  std::string prefix_ = "t";
  size_t next_ = 0;
};

}  // namespace headrace::onnx
