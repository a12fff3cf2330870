#pragma once

#include "learn/linear_layout.h"
#include "learn/loss.h"
#include "model/model.h"
#include "prep/binder.h"

namespace headrace {

/// Evaluates a model on transformed rows. A row's result never depends on the other rows. Use one for each thread.
class Scorer {
 public:
  Scorer(const Kernels& kernels, const Model& model);
  [[nodiscard]] static uint64_t bytes(const Model& model);

  /// The margins of at most kMaxBlockRows rows, valid until the next call.
  [[nodiscard]] Outputs margins(const Features& rows);

 private:
  const Kernels& kernels_;
  const Model& model_;
  LinearLayout layout_;
  std::vector<float> margins_;
};

struct Predictions {
  std::vector<int32_t> classes;  ///< Indices into the target's labels. Empty for regression.
  /// The predicted value, the probability of the positive class or, among many classes, that of the predicted one.
  std::vector<double> values;
  std::vector<std::vector<double>> class_probabilities;  ///< For each class, if they were asked for.
};

/// Turns raw rows into predictions. Use one for each thread.
class Predictor {
 public:
  /// `schema` describes the batches to come.
  Predictor(const Kernels& kernels, const Model& model, const Schema& schema, bool all_probabilities);
  [[nodiscard]] static uint64_t bytes(const Model& model);

  [[nodiscard]] Predictions predict(const Batch& batch);

 private:
  void append(const Outputs& margins, size_t rows, Predictions& predictions) const;

  const Model& model_;
  const bool all_probabilities_;
  const size_t step_;
  Binder binder_;
  Scorer scorer_;
  FeatureBuffer features_;
  std::vector<SparseValue> sparse_values_;
  std::vector<uint16_t> all_rows_;
  Block block_;
};

}  // namespace headrace
