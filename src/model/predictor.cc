#include "model/predictor.h"

#include <numeric>

#include "learn/link.h"

namespace headrace {

Scorer::Scorer(const Kernels& kernels, const Model& model)
    : kernels_(kernels), model_(model), layout_(model.transforms.shape(), model.target.outputs()) {}

uint64_t Scorer::bytes(const Model& model) { return model.target.outputs() * kMaxBlockRows * sizeof(float); }

Outputs Scorer::margins(const Features& rows) {
  margins_.assign(layout_.outputs() * rows.rows, 0);
  const Outputs margins{margins_.data(), rows.rows, layout_.outputs()};
  for (size_t k = 0; k < margins.count; ++k) {
    for (const Term& term : layout_.terms()) {
      layout_.add_margins(kernels_, term, rows, &model_.weights[layout_.start(term, k)], 1, margins[k]);
    }
  }
  return margins;
}

Predictor::Predictor(const Kernels& kernels, const Model& model, const Schema& schema, bool all_probabilities)
    : model_(model),
      all_probabilities_(all_probabilities),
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

Predictions Predictor::predict(const Batch& batch) {
  Predictions predictions;
  predictions.values.reserve(batch.rows);
  predictions.classes.reserve(model_.target.keys.empty() ? 0 : batch.rows);
  if (all_probabilities_) predictions.class_probabilities.resize(model_.target.keys.size());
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
  for (size_t r = 0; r < rows; ++r) {
    if (target.task == Task::kRegression) {
      predictions.values.push_back(target.mean + target.scale * margins[0][r]);
      continue;
    }
    const size_t answer = class_probabilities(margins, r, probabilities);
    predictions.classes.push_back(static_cast<int32_t>(answer));
    predictions.values.push_back(probabilities[target.task == Task::kBinary ? 1 : answer]);
    for (size_t k = 0; k < predictions.class_probabilities.size(); ++k) {
      predictions.class_probabilities[k].push_back(probabilities[k]);
    }
  }
}

}  // namespace headrace
