#pragma once

#include <variant>

#include "learners/kmeans/centres.h"
#include "learners/linear/linear_layout.h"
#include "learners/mlp/mlp_layout.h"
#include "model/model.h"
#include "prep/binder.h"

namespace headrace {

/// Evaluates a model of any kind on transformed rows. A row's result never depends on the other rows. Use one for each
/// thread.
class Scorer {
 public:
  Scorer(const Kernels& kernels, const Model& model);
  [[nodiscard]] static uint64_t bytes(const Model& model);
  /// About how many multiply-adds a row takes.
  [[nodiscard]] static uint64_t row_work(const Model& model);

  /// The outputs of at most kMaxBlockRows rows, valid until the next call. They are the margins; or a row's cluster and
  /// its squared distance from that; or its components. Those of a model without a target end in the row's squared
  /// length.
  [[nodiscard]] Outputs margins(const Features& rows);

 private:
  struct Projection {};
  using Layout = std::variant<LinearLayout, TreeInputs, MlpLayout, Centres, Projection>;

  void evaluate(const LinearLayout& layout, const Features& rows, const Outputs& out);
  void evaluate(const TreeInputs& inputs, const Features& rows, const Outputs& out);
  void evaluate(const MlpLayout& layout, const Features& rows, const Outputs& out);
  void evaluate(const Centres& centres, const Features& rows, const Outputs& out);
  void evaluate(Projection, const Features& rows, const Outputs& out);

  const Kernels& kernels_;
  const Model& model_;
  Layout layout_;
  std::vector<float> margins_;
  std::vector<float> scratch_;
};

struct Predictions {
  /// Indices into the target's labels, or clusters. Empty for regression and PCA.
  std::vector<int32_t> classes;
  /// The columns of numbers. The predicted value; or the probability of the positive or, among many classes, the
  /// predicted one, and then each class's if they were asked for; or the distance; or each component.
  std::vector<std::vector<double>> numbers;
};

/// Turns raw rows into predictions. Use one for each thread.
class Predictor {
 public:
  /// `schema` describes the batches to come.
  Predictor(const Kernels& kernels, const Model& model, const Schema& schema, bool all_probabilities);
  [[nodiscard]] static uint64_t bytes(const Model& model);
  /// In order: that of `Predictions::classes`, if the model has any, and then those of its `numbers`. Labels have the
  /// type that they had in training, where that can hold them.
  [[nodiscard]] static std::vector<Column> outputs(const Model& model, bool all_probabilities);

  [[nodiscard]] Predictions predict(const Batch& batch);

 private:
  void append(const Outputs& margins, size_t rows, Predictions& predictions) const;

  const Model& model_;
  const size_t numbers_;
  const size_t step_;
  Binder binder_;
  Scorer scorer_;
  FeatureBuffer features_;
  std::vector<SparseValue> sparse_values_;
  std::vector<uint16_t> all_rows_;
  Block block_;
};

}  // namespace headrace
