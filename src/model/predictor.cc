#include "model/predictor.h"

#include <numeric>

#include "base/text.h"
#include "loss/link.h"

namespace headrace {
namespace {

/// Trees and networks take this many rows at a time, which stay in cache.
constexpr size_t kRun = 128;

size_t output_count(const Model& model) {
  return model.target.is_supervised()               ? model.target.outputs()
         : model.learned.kind == ModelKind::kKmeans ? 3
                                                    : model.learned.sizes[0] + 1;
}

size_t scratch_size(const Model& model) {
  const FeatureShape shape = model.transforms.shape();
  if (model.learned.kind == ModelKind::kTrees) return kRun * TreeInputs(shape).width();
  return model.learned.kind == ModelKind::kMlp
             ? kRun * MlpLayout(shape, model.target.outputs(), model.learned.sizes).activations()
             : 0;
}

std::vector<std::string> number_names(const Model& model, bool all_probabilities) {
  const Task task = model.target.task;
  std::vector<std::string> names;
  for (size_t k = 0; task == Task::kProjection && k < model.learned.sizes[0]; ++k)
    names.push_back(formatted("pc{}", k + 1));
  if (task != Task::kProjection)
    names.emplace_back(task == Task::kRegression   ? "prediction"
                       : task == Task::kClustering ? "distance"
                                                   : "probability");
  for (size_t k = 0; all_probabilities && k < model.target.labels.size(); ++k)
    names.push_back("probability_" + model.target.labels[k]);
  return names;
}

ColumnType label_type(const Target& target) {
  const auto is_whole = [](double key) { return key == std::floor(key) && std::abs(key) < 0x1p63; };
  const auto is_boolean = [](const std::string& label) { return lower(label) == "true" || lower(label) == "false"; };
  const ColumnType type = target.column.type;
  const bool holds_them = type == ColumnType::kFloat ||
                          (type == ColumnType::kInteger && std::ranges::all_of(target.keys, is_whole)) ||
                          (type == ColumnType::kBoolean && std::ranges::all_of(target.labels, is_boolean));
  return holds_them ? type : ColumnType::kString;
}

}  // namespace

Scorer::Scorer(const Kernels& kernels, const Model& model)
    : kernels_(kernels), model_(model), layout_(Projection()), scratch_(scratch_size(model)) {
  const FeatureShape shape = model.transforms.shape();
  switch (model.learned.kind) {
    case ModelKind::kLinear: layout_.emplace<LinearLayout>(shape, model.target.outputs()); break;
    case ModelKind::kTrees: layout_.emplace<TreeInputs>(shape); break;
    case ModelKind::kMlp: layout_.emplace<MlpLayout>(shape, model.target.outputs(), model.learned.sizes); break;
    case ModelKind::kKmeans: layout_.emplace<Centres>(kernels, model.learned.weights, shape.dense); break;
    case ModelKind::kPca: break;
  }
}

uint64_t Scorer::bytes(const Model& model) {
  return (output_count(model) * kMaxBlockRows + scratch_size(model)) * sizeof(float) +
         (model.learned.kind == ModelKind::kKmeans ? Centres::scratch_bytes(model.learned.sizes[0]) : 0);
}

uint64_t Scorer::row_work(const Model& model) {
  const FeatureShape shape = model.transforms.shape();
  if (model.learned.kind == ModelKind::kMlp)
    return MlpLayout(shape, model.target.outputs(), model.learned.sizes).layer_weights();
  return (shape.dense + 8 * (shape.tables.size() + shape.crosses.size()) + 1) *
         (model.target.is_supervised() ? model.target.outputs() : model.learned.sizes[0]);
}

Outputs Scorer::margins(const Features& rows) {
  margins_.assign(output_count(model_) * rows.rows, 0);
  const Outputs out{margins_.data(), rows.rows, output_count(model_)};
  std::visit([&](const auto& layout) { evaluate(layout, rows, out); }, layout_);
  for (size_t c = 0; !model_.target.is_supervised() && c < model_.transforms.numbers.size(); ++c) {
    float* lengths = out[out.count - 1];
    std::transform(lengths, lengths + rows.rows, rows.dense_column(c), lengths,
                   [](float sum, float x) { return sum + x * x; });
  }
  return out;
}

void Scorer::evaluate(const LinearLayout& layout, const Features& rows, const Outputs& out) {
  for (size_t k = 0; k < out.count; ++k) {
    for (const Term& term : layout.terms())
      layout.add_margins(kernels_, term, rows, &model_.learned.weights[layout.start(term, k)], 1, out[k]);
  }
}

void Scorer::evaluate(const TreeInputs& inputs, const Features& rows, const Outputs& out) {
  for (size_t first = 0; first < rows.rows; first += kRun) {
    const size_t count = std::min(kRun, rows.rows - first);
    inputs.fill(rows.slice(first, count), scratch_.data());
    model_.learned.forest.predict(scratch_.data(), inputs.width(), count, out.from_row(first));
  }
}

void Scorer::evaluate(const MlpLayout& layout, const Features& rows, const Outputs& out) {
  for (size_t first = 0; first < rows.rows; first += kRun)
    layout.predict(kernels_, rows.slice(first, std::min(kRun, rows.rows - first)), model_.learned.weights.data(),
                   scratch_.data(), out.from_row(first));
}

void Scorer::evaluate(const Centres& centres, const Features& rows, const Outputs& out) {
  std::array<uint32_t, kMaxBlockRows> nearest;
  centres.assign(rows, nearest.data(), out[1]);
  std::copy_n(nearest.begin(), rows.rows, out[0]);
}

void Scorer::evaluate(Projection /*layout*/, const Features& rows, const Outputs& out) {
  const size_t columns = model_.transforms.numbers.size();
  kernels_.multiply(MatrixView::of(model_.learned.weights.data(), out.count - 1, columns),
                    {rows.dense, columns, rows.rows, rows.stride, 1}, out.data, out.stride);
}

Predictor::Predictor(const Kernels& kernels, const Model& model, const Schema& schema, bool all_probabilities)
    : model_(model),
      numbers_(number_names(model, all_probabilities).size()),
      step_(block_rows(model.transforms.inputs.size())),
      binder_(kernels, model.transforms, schema),
      scorer_(kernels, model),
      features_(model.transforms.shape(), step_, 0),
      all_rows_(step_) {
  std::iota(all_rows_.begin(), all_rows_.end(), 0);
}

uint64_t Predictor::bytes(const Model& model) {
  return Scorer::bytes(model) +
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
  predictions.numbers.resize(numbers_);
  for (std::vector<double>& column : predictions.numbers) column.reserve(batch.rows);
  predictions.classes.reserve(model_.target.keys.empty() ? 0 : batch.rows);
  size_t values = 0;
  for (const BatchColumn& column : batch.columns) values += column.values.size();
  sparse_values_.resize(values);
  const uint32_t start = 0;
  for (size_t first = 0; first < batch.rows; first += step_) {
    batch.view(first, std::min(step_, batch.rows - first), block_);
    const Features features = features_.view(block_.rows);
    binder_.bind(block_, std::span(all_rows_).first(block_.rows), {kMaxBlockRows, {&start, 1}}, features,
                 sparse_values_.data());
    append(scorer_.margins(features), block_.rows, predictions);
  }
  return predictions;
}

void Predictor::append(const Outputs& margins, size_t rows, Predictions& predictions) const {
  const Target& target = model_.target;
  std::vector<double> probabilities(target.keys.size());
  std::vector<std::vector<double>>& numbers = predictions.numbers;
  for (size_t r = 0; r < rows; ++r) {
    if (target.task == Task::kRegression) {
      numbers[0].push_back(target.mean + target.scale * margins[0][r]);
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
