#include "export/onnx_writer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/mentions.h"
#include "headrace/error.h"

namespace headrace::onnx {
namespace {

constexpr int64_t kIrVersion = 8;
constexpr int64_t kStandardOperatorSet = 17;
constexpr int64_t kMlOperatorSet = 3;

void describe_column(const std::string& name, Type type, wire::ValueInfoProto& info) {
  info.set_name(name);
  wire::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int32_t>(type));
  tensor.mutable_shape()->add_dim()->set_dim_param("rows");
  tensor.mutable_shape()->add_dim()->set_dim_value(1);
}

void set_value(wire::AttributeProto& attribute, int64_t value) {
  attribute.set_type(wire::AttributeProto::INT);
  attribute.set_i(value);
}

void set_value(wire::AttributeProto& attribute, const std::string& value) {
  attribute.set_type(wire::AttributeProto::STRING);
  attribute.set_s(value);
}

void set_value(wire::AttributeProto& attribute, const std::vector<int64_t>& values) {
  attribute.set_type(wire::AttributeProto::INTS);
  attribute.mutable_ints()->Assign(values.begin(), values.end());
}

void set_value(wire::AttributeProto& attribute, const std::vector<float>& values) {
  attribute.set_type(wire::AttributeProto::FLOATS);
  attribute.mutable_floats()->Assign(values.begin(), values.end());
}

void set_value(wire::AttributeProto& attribute, const std::vector<std::string>& values) {
  attribute.set_type(wire::AttributeProto::STRINGS);
  attribute.mutable_strings()->Assign(values.begin(), values.end());
}

}  // namespace

Writer::Writer(const std::vector<std::string>& reserved) {
  while (std::ranges::any_of(reserved, [&](const std::string& name) { return name.starts_with(prefix_); }))
    prefix_ += '_';
}

Tensor Writer::input(const std::string& name, Type type) {
  describe_column(name, type, *graph_.add_input());
  return name;
}

void Writer::output(const std::string& name, Type type, const Tensor& value) {
  wire::NodeProto& identity = *graph_.add_node();
  identity.set_op_type("Identity");
  identity.add_input(value);
  identity.add_output(name);
  describe_column(name, type, *graph_.add_output());
}

wire::TensorProto& Writer::add_initializer(Type type, const Shape& shape) {
  wire::TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(new_name());
  tensor.set_data_type(static_cast<int32_t>(type));
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  return tensor;
}

Tensor Writer::constant(Type type, const Shape& shape, std::span<const std::byte> bytes) {
  wire::TensorProto& tensor = add_initializer(type, shape);
  tensor.set_raw_data(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  return tensor.name();
}

Tensor Writer::strings(const std::vector<std::string>& values) {
  wire::TensorProto& tensor = add_initializer(Type::kString, {std::ssize(values)});
  tensor.mutable_string_data()->Assign(values.begin(), values.end());
  return tensor.name();
}

Tensor Writer::add_node(const std::string& domain, const std::string& op, const std::vector<Tensor>& inputs,
                        const std::vector<Attribute>& attributes) {
  wire::NodeProto& added = *graph_.add_node();
  added.set_domain(domain);
  added.set_op_type(op);
  added.mutable_input()->Assign(inputs.begin(), inputs.end());
  added.add_output(new_name());
  for (const Attribute& attribute : attributes) {
    wire::AttributeProto& stored = *added.add_attribute();
    stored.set_name(attribute.name);
    std::visit([&](const auto& value) { set_value(stored, value); }, attribute.value);
  }
  return added.output(0);
}

std::string Writer::finish(const std::string& description) {
  graph_.set_name("model");
  model_.set_ir_version(kIrVersion);
  model_.set_producer_name("headrace");
  model_.set_doc_string(description);
  for (const auto& [domain, version] : {std::pair("", kStandardOperatorSet), std::pair(kMlDomain, kMlOperatorSet)}) {
    wire::OperatorSetIdProto& operators = *model_.add_opset_import();
    operators.set_domain(domain);
    operators.set_version(version);
  }
  if (model_.ByteSizeLong() > INT32_MAX) {
    throw Error(ErrorKind::kUsage, "cannot_export", "this model cannot be exported to ONNX: a file holds at most 2 GiB",
                "Score rows with [`headrace predict`]."_msg);
  }
  return model_.SerializeAsString();
}

}  // namespace headrace::onnx
