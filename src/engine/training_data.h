#pragma once

#include "engine/input.h"
#include "prep/fit_transforms.h"

namespace headrace {

/// Throws a usage Error if the options ask for two splits at once.
void check_split_options(const TrainOptions& options);

/// What a job with default settings is likely to need above the baseline. Its true needs are known only once its rows
/// have been read, so a refusal before that goes by this.
[[nodiscard]] uint64_t usual_job_bytes(ModelKind kind, uint64_t rows);

/// The rows of a training job, read and split as its options say.
class TrainingData {
 public:
  /// With `start`, the rows are read as that model's inputs. A refusal advises a budget with room for a model of
  /// `kind`.
  TrainingData(Job& job, const TrainOptions& options, bool has_target = true, const Model* start = nullptr,
               ModelKind kind = ModelKind::kLinear);

  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] Dataset& dataset() { return dataset_; }
  /// A model that has everything but its parameters. One that is continued has those to start from.
  [[nodiscard]] Model prepare_model(TransformOptions transforms, ModelKind kind = ModelKind::kLinear) const;
  void list_bad_rows(BadRowsFile& file) const;

 private:
  [[nodiscard]] Dataset open_dataset(Job& job, ModelKind kind);
  [[nodiscard]] SplitRule first_rule() const;
  [[nodiscard]] Model new_model(TransformOptions transforms, ModelKind kind) const;
  [[nodiscard]] Model continued_model(const TransformOptions& transforms) const;
  /// Throws if rows would be skipped for a label that only looks like a missing value.
  void check_labels_are_kept() const;
  void settle_positions();
  void settle_cuts();
  void check_split() const;
  void warn_of_dated_rows() const;

  Context& context_;
  const TrainOptions& options_;
  const bool has_target_;
  const Model* start_;
  Input input_;
  Dataset dataset_;
};

}  // namespace headrace
