#include "job/prediction_columns.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include "io/arrow_status.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

using Array = std::shared_ptr<arrow::Array>;

Array doubles(const std::vector<double>& values) {
  arrow::DoubleBuilder builder;
  std::vector<uint8_t> is_present(values.size());
  std::ranges::transform(values, is_present.begin(), [](double value) { return !std::isnan(value); });
  const bool has_gaps = std::ranges::count(is_present, 0) > 0;
  check(builder.AppendValues(values.data(), std::ssize(values), has_gaps ? is_present.data() : nullptr));
  return check(builder.Finish());
}

std::shared_ptr<arrow::DataType> prediction_type(ColumnType type) {
  switch (type) {
    case ColumnType::kString: return arrow::utf8();
    case ColumnType::kFloat: return arrow::float64();
    case ColumnType::kInteger: return arrow::int64();
    default: return arrow::boolean();
  }
}

}  // namespace

PredictionColumns::PredictionColumns(const Model& model, const ExtraOutputs& extras, bool typed)
    : model_(model), target_(model.target), extras_(extras) {
  const Target& target = model.target;
  for (const Column& column : Predictor::outputs(model, extras)) {
    const bool is_label = fields_.empty() && !target.labels.empty();
    fields_.push_back(arrow::field(column.name, is_label && !typed ? arrow::utf8() : prediction_type(column.type)));
  }
  for (const std::string& label : target.labels) numbers_.push_back(std::strtod(label.c_str(), nullptr));
}

PredictionColumns::Fields PredictionColumns::after(Fields kept) const {
  kept.insert(kept.end(), fields_.begin(), fields_.end());
  std::set<std::string> names;
  for (const auto& field : kept) {
    if (names.insert(field->name()).second) continue;
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("[--keep]: the output would have two columns called {}"_msg, quote(field->name())),
                "Leave it out of [--keep], or rename it in the data."_msg);
  }
  return kept;
}

RowOutput PredictionColumns::output(Context& context, const std::vector<std::string>& kept, DriftSample& sample) const {
  return {"predicting", kept, fields_.size(), Predictor::bytes(model_, extras_),
          [this, &context, &sample](const TableFile& file) {
            const auto predictor = std::make_shared<Predictor>(vector_kernels(), model_, file.columns->schema, extras_);
            return [this, predictor, &context, &sample, name = file.name](const Batch& batch, const BatchPlace& place,
                                                                          RowOutput::Arrays& arrays) {
              const Predictions predictions = predictor->predict(batch);
              const auto is_missing = [](double value) { return std::isnan(value); };
              if (!target_.exposure.empty() && std::ranges::any_of(predictions.numbers[0], is_missing)) {
                context.warn("no_exposure", formatted("{}, column {}: rows whose exposure is missing or negative have "
                                                      "no prediction",
                                                      name, quote(target_.exposure)));
              }
              const std::vector<uint32_t> rows = sample.candidates(place, batch.rows);
              sample.add(place, batch, rows,
                         [&](size_t i) { return profiled_prediction(target_, predictions, rows[i]); });
              append(predictions, arrays);
            };
          }};
}

void PredictionColumns::append(const Predictions& predictions, std::vector<Array>& columns) const {
  if (fields_.size() > predictions.numbers.size()) columns.push_back(labels(predictions.classes));
  for (const std::vector<double>& numbers : predictions.numbers) columns.push_back(doubles(numbers));
}

Array PredictionColumns::labels(const std::vector<int32_t>& classes) const {
  const auto build = [&](auto builder, auto value) {
    check(builder.Reserve(std::ssize(classes)));
    for (const int32_t index : classes) check(builder.Append(value(index)));
    return check(builder.Finish());
  };
  if (target_.task == Task::kClustering) return build(arrow::Int64Builder(), [](int32_t i) { return int64_t{i}; });
  switch (fields_[0]->type()->id()) {
    case arrow::Type::INT64:
      return build(arrow::Int64Builder(), [&](int32_t i) { return static_cast<int64_t>(target_.keys[i]); });
    case arrow::Type::DOUBLE: return build(arrow::DoubleBuilder(), [&](int32_t i) { return numbers_[i]; });
    case arrow::Type::BOOL: return build(arrow::BooleanBuilder(), [&](int32_t i) { return target_.keys[i] != 0; });
    default: return build(arrow::StringBuilder(), [&](int32_t i) { return std::string_view(target_.labels[i]); });
  }
}

}  // namespace headrace
