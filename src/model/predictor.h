// Applies a model to raw rows, or to rows that are already transformed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/model.h"
#include "prep/binder.h"

namespace headrace {

/// A model's scorer, with room for its outputs. Use one for each thread.
class BlockScorer {
 public:
  explicit BlockScorer(const Model& model) : scorer_(model.make_scorer()), count_(model.outputs()) {}

  [[nodiscard]] static uint64_t bytes(const Model& model) {
    return model.outputs() * kMaxBlockRows * sizeof(float) + model.scorer_bytes();
  }

  /// Returns the outputs for at most kMaxBlockRows rows. They are valid until the next call.
  [[nodiscard]] Outputs score(const Features& rows) {
    values_.assign(count_ * rows.rows, 0);
    const Outputs outputs{values_.data(), rows.rows, count_};
    scorer_->score(rows, outputs);
    return outputs;
  }

 private:
  std::unique_ptr<Scorer> scorer_;
  size_t count_;
  std::vector<float> values_;
};

struct Predictions {
  /// Indices into the target's labels, or clusters. Empty for a regression or a projection.
  std::vector<int32_t> classes;
  /// The numeric output columns. A regression has the predicted value, a clustering the distance, and a projection each
  /// component. A classifier has the probability of the positive class (or, among many classes, of the predicted one),
  /// followed by each class's probability if those were asked for.
  std::vector<std::vector<double>> numbers;
};

/// Turns raw rows into predictions. Use one for each thread.
class Predictor {
 public:
  /// `schema` describes the batches to come.
  Predictor(const Kernels& kernels, const Model& model, const Schema& schema, bool all_probabilities);
  [[nodiscard]] static uint64_t bytes(const Model& model);
  /// Returns the output columns: first the one for `Predictions::classes`, if the model has classes or clusters, and
  /// then those for `Predictions::numbers`. Labels keep the type that they had in training, if that type can hold them.
  [[nodiscard]] static std::vector<Column> outputs(const Model& model, bool all_probabilities);

  [[nodiscard]] Predictions predict(const Batch& batch);

 private:
  void append(const Outputs& margins, size_t rows, Predictions& predictions) const;

  const Model& model_;
  const size_t number_columns_;
  const size_t block_rows_;
  Binder binder_;
  BlockScorer scorer_;
  FeatureBuffer features_;
  std::vector<SparseValue> sparse_values_;
  std::vector<uint16_t> all_rows_;
  Block block_;
};

}  // namespace headrace
