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

std::vector<std::string> answer_names(const Model& model, const ExtraOutputs& extras) {
  const Task task = model.target.task;
  if (task == Task::kRegression) {
    std::vector<std::string> names = model.quantile_names();
    names.insert(names.begin(), "prediction");
    if (extras.interval) names.insert(names.end(), {"lower", "upper"});
    return names;
  }
  if (task == Task::kRanking) return {"score"};
  if (task == Task::kClustering) return {"distance"};
  std::vector<std::string> names;
  if (task == Task::kProjection) {
    for (size_t k = 0; k < model.dimensions(); ++k) names.push_back(formatted("pc{}", k + 1));
    return names;
  }
  names.emplace_back("probability");
  for (size_t k = 0; extras.all_probabilities && k < model.target.labels.size(); ++k)
    names.push_back("probability_" + model.target.labels[k]);
  return names;
}

std::vector<std::string> number_names(const Model& model, const ExtraOutputs& extras) {
  std::vector<std::string> names = answer_names(model, extras);
  if (extras.explain) std::ranges::move(RowExplainer::names(model), std::back_inserter(names));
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

void ExtraOutputs::check(const Model& model) const {
  const auto refuse = [](const std::string& reason, const std::string& remedy) {
    throw Error(ErrorKind::kUsage, "bad_option", reason, remedy);
  };
  if (explain && !model.target.is_supervised()) refuse("[--explain] needs a model with a target"_msg, "Leave it out.");
  if (!interval || model.error_bands.multiple_for(*interval)) return;
  if (model.target.task != Task::kRegression) refuse("[--interval] is for a regression"_msg, "Leave it out.");
  const size_t rows = model.error_bands.multiples.size();
  if (rows == 0) {
    refuse(
        "[--interval]: this model has no measured errors, since it had no validation rows or an earlier headrace trained it"_msg,
        "Train it again, on at least a few hundred rows.");
  }
  refuse(formatted("[--interval {}] needs more than the {} that this model's errors were measured on"_msg,
                   format_number(*interval), plural(rows, "validation row")),
         formatted("Ask for at most {:.4f}, or train on more rows.",
                   std::floor(1e4 * static_cast<double>(rows) / static_cast<double>(rows + 1)) / 1e4));
}

std::optional<std::string> ExtraOutputs::interval_warning(const Model& model) const {
  if (!interval || model.target.task != Task::kRegression) return std::nullopt;
  if (!model.error_bands.multiple_for(*interval))
    return "there are no intervals, since too few errors were measured. Train the model again, on more rows.";
  if (!model.error_bands.is_in_sample) return std::nullopt;
  return "the intervals may be too narrow, since the errors were measured on rows that the model learned from. "
         "Train it without a given number of epochs or rounds.";
}

ExtraOutputs ExtraOutputs::possible_for(const Model& model) const {
  const bool has_interval =
      interval && model.target.task == Task::kRegression && model.error_bands.multiple_for(*interval);
  return {all_probabilities, has_interval ? interval : std::nullopt, explain && model.target.is_supervised()};
}

Predictor::Predictor(const Kernels& kernels, const Model& model, const Schema& schema, const ExtraOutputs& extras)
    : model_(model),
      answer_columns_(answer_names(model, extras).size()),
      number_columns_(number_names(model, extras).size()),
      interval_multiple_(extras.interval ? model.error_bands.multiple_for(*extras.interval) : std::nullopt),
      exposure_column_(model.target.exposure.empty() ? std::nullopt : find_column(schema, model.target.exposure)),
      block_rows_(block_rows(model.transforms.inputs.size())),
      binder_(kernels, model.transforms, schema),
      scorer_(model),
      features_(model.transforms.shape(), block_rows_, 0),
      all_rows_(block_rows_) {
  std::iota(all_rows_.begin(), all_rows_.end(), 0);
  if (extras.explain) explainer_.emplace(model);
}

uint64_t Predictor::bytes(const Model& model, const ExtraOutputs& extras) {
  return BlockScorer::bytes(model) + (extras.explain ? RowExplainer::bytes(model) : 0) +
         FeatureBuffer::bytes(model.transforms.shape(), block_rows(model.transforms.inputs.size()), 0);
}

std::vector<Column> Predictor::outputs(const Model& model, const ExtraOutputs& extras) {
  std::vector<Column> columns;
  if (!model.target.labels.empty()) columns.push_back({"prediction", label_type(model.target)});
  if (model.target.task == Task::kClustering) columns.push_back({"cluster", ColumnType::kInteger});
  for (std::string& name : number_names(model, extras)) columns.push_back({std::move(name), ColumnType::kFloat});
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
    const Outputs margins = scorer_.score_unsettled(features);
    if (explainer_) explainer_->append(features, margins, std::span(predictions.numbers).subspan(answer_columns_));
    settle_margins(model_.target, margins, block_.rows);
    if (model_.target.task == Task::kRegression) {
      append_values(margins, block_.rows, exposure_column_ ? &batch.columns[*exposure_column_].numbers[first] : nullptr,
                    predictions);
    } else {
      append(margins, block_.rows, predictions);
    }
  }
  return predictions;
}

void Predictor::append_values(const Outputs& margins, size_t rows, const double* exposures,
                              Predictions& predictions) const {
  const Target& target = model_.target;
  const InverseLink link(*model_.loss, target);
  const size_t main = target.main_output();
  const double lowest = target.is_floored || model_.loss->has_log_link() ? 0 : -HUGE_VAL;
  std::vector<double> values(margins.count);
  for (size_t r = 0; r < rows; ++r) {
    double exposure = target.exposure.empty() ? 1 : NAN;
    if (exposures != nullptr && exposures[r] >= 0) exposure = exposures[r];
    for (size_t k = 0; k < values.size(); ++k) values[k] = exposure * link(margins[k][r]);
    auto column = predictions.numbers.begin();
    (column++)->push_back(values[main]);
    for (size_t k = 0; k < target.quantiles.size(); ++k) (column++)->push_back(values[k]);
    if (!interval_multiple_) continue;
    const auto [lower, upper] = model_.error_bands.interval(values[main], ErrorBands::place_of(values),
                                                            exposure == 0 ? 0 : *interval_multiple_);
    (column++)->push_back(std::max(lower, lowest));
    column->push_back(upper);
  }
}

void Predictor::append(const Outputs& margins, size_t rows, Predictions& predictions) const {
  const Target& target = model_.target;
  std::vector<double> probabilities(target.keys.size());
  std::vector<std::vector<double>>& numbers = predictions.numbers;
  for (size_t r = 0; r < rows; ++r) {
    if (target.task == Task::kRanking) {
      numbers[0].push_back(margins[0][r]);
    } else if (target.task == Task::kClustering) {
      predictions.classes.push_back(static_cast<int32_t>(margins[0][r]));
      numbers[0].push_back(std::sqrt(double{margins[1][r]}));
    } else if (target.task == Task::kProjection) {
      for (size_t k = 0; k < numbers.size(); ++k) numbers[k].push_back(margins[k][r]);
    } else {
      const size_t answer = class_probabilities(margins, r, model_.threshold, probabilities);
      predictions.classes.push_back(static_cast<int32_t>(answer));
      numbers[0].push_back(probabilities[target.task == Task::kBinary ? 1 : answer]);
      for (size_t k = 1; k < answer_columns_; ++k) numbers[k].push_back(probabilities[k - 1]);
    }
  }
}

}  // namespace headrace
