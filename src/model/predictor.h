// Applies a model to raw rows, or to rows that are already transformed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/block_scorer.h"
#include "model/explanations.h"
#include "prep/binder.h"

namespace headrace {

/// The outputs to add to a model's usual ones.
struct ExtraOutputs {
  bool all_probabilities = false;
  std::optional<double> interval;  ///< The share of the labels that `lower` and `upper` are to hold.
  bool explain = false;

  /// Throws a usage Error unless the model can give them.
  void check(const Model& model) const;
  /// Says why a regression's intervals will be missing or too narrow, if they will.
  [[nodiscard]] std::optional<std::string> interval_warning(const Model& model) const;
  /// Returns those that the model can give.
  [[nodiscard]] ExtraOutputs possible_for(const Model& model) const;
  void fields(auto& archive) { archive(all_probabilities, interval, explain); }
};

/// Returns what the options of `predict` or `serve` ask for.
[[nodiscard]] ExtraOutputs extra_outputs(const auto& options) {
  return {options.all_probabilities, options.interval, options.explain};
}

struct Predictions {
  /// Indices into the target's labels, or clusters. Empty for a regression or a projection.
  std::vector<int32_t> classes;
  /// The numeric output columns, in the order of `Predictor::outputs`. A row without a usable exposure has NaN in those
  /// that need one.
  std::vector<std::vector<double>> numbers;
};

/// Whether the profile of a model's predictions is one of classes or clusters.
[[nodiscard]] inline bool profiles_classes(const Target& target) {
  return target.task == Task::kMulticlass || target.task == Task::kClustering;
}

/// Returns the one number of a row's answer that is checked for drift: its class or cluster, or else its first number.
[[nodiscard]] inline double profiled_prediction(const Target& target, const Predictions& predictions, size_t row) {
  return profiles_classes(target) ? predictions.classes[row] : predictions.numbers[0][row];
}

/// Turns raw rows into predictions. Use one for each thread.
class Predictor {
 public:
  /// `schema` describes the batches to come.
  Predictor(const Kernels& kernels, const Model& model, const Schema& schema, const ExtraOutputs& extras);
  [[nodiscard]] static uint64_t bytes(const Model& model, const ExtraOutputs& extras);
  /// Returns the output columns: first the one for `Predictions::classes`, if the model has classes or clusters, and
  /// then those for `Predictions::numbers`. Labels keep the type that they had in training, if that type can hold them.
  [[nodiscard]] static std::vector<Column> outputs(const Model& model, const ExtraOutputs& extras = {});

  [[nodiscard]] Predictions predict(const Batch& batch);

 private:
  void append(const Outputs& margins, size_t rows, Predictions& predictions) const;
  /// `exposures` is null if the model has none.
  void append_values(const Outputs& margins, size_t rows, const double* exposures, Predictions& predictions) const;

  const Model& model_;
  const size_t answer_columns_;  ///< The numeric columns before any contributions.
  const size_t number_columns_;
  const std::optional<double> interval_multiple_;
  const std::optional<size_t> exposure_column_;
  const size_t block_rows_;
  Binder binder_;
  BlockScorer scorer_;
  std::optional<RowExplainer> explainer_;
  FeatureBuffer features_;
  std::vector<SparseValue> sparse_values_;
  std::vector<uint16_t> all_rows_;
  Block block_;
};

}  // namespace headrace
