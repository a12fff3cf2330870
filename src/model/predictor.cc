#include "model/predictor.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "loss/link.h"

namespace headrace {
namespace {

std::vector<std::string> number_names(const Model& model, bool all_probabilities) {
  const Task task = model.target.task;
  if (task == Task::kRegression) return {"prediction"};
  if (task == Task::kClustering) return {"distance"};
  std::vector<std::string> names;
  if (task == Task::kProjection) {
    for (size_t k = 0; k < model.dimensions(); ++k) names.push_back(formatted("pc{}", k + 1));
    return names;
  }
  names.emplace_back("probability");
  for (size_t k = 0; all_probabilities && k < model.target.labels.size(); ++k)
    names.push_back("probability_" + model.target.labels[k]);
  return names;
}

ColumnType label_type(const Target& target) {
  const auto is_whole = [](double key) { return key == std::floor(key) && std::abs(key) < 0x1p63; };
  const auto is_boolean = [](const std::string& label) { return lower(label) == "true" || lower(label) == "false"; };
  const ColumnType type = target.column.type;
  const bool can_hold_labels = type == ColumnType::kFloat ||
                               (type == ColumnType::kInteger && std::ranges::all_of(target.keys, is_whole)) ||
                               (type == ColumnType::kBoolean && std::ranges::all_of(target.labels, is_boolean));
  return can_hold_labels ? type : ColumnType::kString;
}

}  // namespace

Predictor::Predictor(const Kernels& kernels, const Model& model, const Schema& schema, bool all_probabilities)
    : model_(model),
      number_columns_(number_names(model, all_probabilities).size()),
      block_rows_(block_rows(model.transforms.inputs.size())),
      binder_(kernels, model.transforms, schema),
      scorer_(model),
      features_(model.transforms.shape(), block_rows_, 0),
      all_rows_(block_rows_) {
  std::iota(all_rows_.begin(), all_rows_.end(), 0);
}

uint64_t Predictor::bytes(const Model& model) {
  return BlockScorer::bytes(model) +
         FeatureBuffer::bytes(model.transforms.shape(), block_rows(model.transforms.inputs.size()), 0);
}

std::vector<Column> Predictor::outputs(const Model& model, bool all_probabilities) {
  std::vector<Column> columns;
  if (!model.target.labels.empty()) columns.push_back({"prediction", label_type(model.target)});
  if (model.target.task == Task::kClustering) columns.push_back({"cluster", ColumnType::kInteger});
  for (std::string& name : number_names(model, all_probabilities))
    columns.push_back({std::move(name), ColumnType::kFloat});
  return columns;
}

Predictions Predictor::predict(const Batch& batch) {
  Predictions predictions;
  predictions.numbers.resize(number_columns_);
  for (std::vector<double>& column : predictions.numbers) column.reserve(batch.rows);
  predictions.classes.reserve(model_.target.keys.empty() ? 0 : batch.rows);
  size_t values = 0;
  for (const BatchColumn& column : batch.columns) values += column.values.size();
  sparse_values_.resize(values);
  const uint32_t start = 0;
  for (size_t first = 0; first < batch.rows; first += block_rows_) {
    batch.view(first, std::min(block_rows_, batch.rows - first), block_);
    const Features features = features_.view(block_.rows);
    binder_.bind(block_, std::span(all_rows_).first(block_.rows), {kMaxBlockRows, {&start, 1}}, features,
                 sparse_values_.data());
    append(scorer_.score(features), block_.rows, predictions);
  }
  return predictions;
}

void Predictor::append(const Outputs& margins, size_t rows, Predictions& predictions) const {
  const Target& target = model_.target;
  std::vector<double> probabilities(target.keys.size());
  std::vector<std::vector<double>>& numbers = predictions.numbers;
  for (size_t r = 0; r < rows; ++r) {
    if (target.task == Task::kRegression) {
      numbers[0].push_back(target.mean + target.scale * model_.loss->inverse_link(margins[0][r]));
    } else if (target.task == Task::kClustering) {
      predictions.classes.push_back(static_cast<int32_t>(margins[0][r]));
      numbers[0].push_back(std::sqrt(double{margins[1][r]}));
    } else if (target.task == Task::kProjection) {
      for (size_t k = 0; k < numbers.size(); ++k) numbers[k].push_back(margins[k][r]);
    } else {
      const size_t answer = class_probabilities(margins, r, model_.threshold, probabilities);
      predictions.classes.push_back(static_cast<int32_t>(answer));
      numbers[0].push_back(probabilities[target.task == Task::kBinary ? 1 : answer]);
      for (size_t k = 1; k < numbers.size(); ++k) numbers[k].push_back(probabilities[k - 1]);
    }
  }
}

}  // namespace headrace
