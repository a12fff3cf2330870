#include "model/model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "base/text.h"

namespace headrace {

uint64_t Model::row_work() const {
  constexpr size_t kLookupWork = 8;
  const FeatureShape shape = transforms.shape();
  const size_t work_per_output = 1 + shape.dense + kLookupWork * (shape.tables.size() + shape.crosses.size());
  return work_per_output * (target.is_supervised() ? target.outputs() : dimensions());
}

size_t Model::outputs() const {
  if (target.task == Task::kClustering) return 2;
  return target.task == Task::kProjection ? dimensions() : target.outputs();
}

Digest Model::digest() const {
  // Whether the source stored a number as an integer or a float does not affect what was learned.
  const auto generalise = [](Column& column) {
    if (column.type <= ColumnType::kFloat) column.type = ColumnType::kFloat;
  };
  Transforms general_transforms = transforms;
  Target general_target = target;
  std::ranges::for_each(general_transforms.inputs, generalise);
  generalise(general_target.column);

  StreamDigest digest;
  digest.add(serialise(type().name, general_transforms, general_target, loss, threshold));
  Parts parameters;
  save(parameters);
  parameters.erase(kOptimizerStatePart);
  parameters.write([&](ByteView bytes) { digest.add(bytes); });
  return digest.result();
}

ModelReport Model::report(const std::string& path) const {
  return {type().name, path, digest().hex(), size_text(), type().title, type().article, type().step};
}

onnx::Tensor Model::add_to_onnx(onnx::Graph& /*graph*/, const onnx::Features& /*features*/) const {
  throw Error(ErrorKind::kUsage, "cannot_export", formatted("{} models cannot be exported to ONNX", type().name),
              "Score rows with [`headrace predict`]."_msg);
}

Exported Model::to_xgboost(Context& /*context*/, bool /*as_text*/) const {
  throw Error(ErrorKind::kUsage, "cannot_export",
              formatted("XGBoost's format holds only trees, and this model is {}", type().name),
              "Pass [--format onnx]."_msg);
}

std::unique_ptr<Explainer> Model::make_explainer() const {
  throw std::logic_error(type().name + " models have no margins to explain");
}

Coefficients Model::coefficients() const {
  throw Error(ErrorKind::kUsage, "no_coefficients", formatted("{} models have no coefficients", type().name),
              target.is_supervised()
                  ? "Pass [--effect COL] to see how a column moves the prediction, or train a linear model."_msg
                  : "Leave out [--coefficients]."_msg);
}

void Model::shift_margins(std::span<const float> /*shifts*/) {
  throw std::logic_error(type().name + " models have no margins to shift");
}

void check_parameter_shapes(bool fits) { expect_intact(fits, "its weights do not match its transforms"); }

}  // namespace headrace
