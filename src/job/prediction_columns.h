#pragma once

#include "job/drift_sample.h"
#include "job/row_output.h"
#include "model/predictor.h"

namespace headrace {

/// Turns a model's predictions into Arrow columns.
class PredictionColumns {
 public:
  using Fields = std::vector<std::shared_ptr<arrow::Field>>;

  /// If `typed` is set, labels that were numbers or booleans keep that type. Otherwise every label is text.
  PredictionColumns(const Model& model, const ExtraOutputs& extras, bool typed);

  /// Returns the `kept` fields followed by the predictions' fields. Throws if two have the same name.
  [[nodiscard]] Fields after(Fields kept) const;
  /// Returns the RowOutput that adds predictions to the `kept` columns. It must not outlive this object.
  [[nodiscard]] RowOutput output(Context& context, const std::vector<std::string>& kept, DriftSample& sample) const;

 private:
  void append(const Predictions& predictions, RowOutput::Arrays& columns) const;
  [[nodiscard]] std::shared_ptr<arrow::Array> labels(const std::vector<int32_t>& classes) const;

  const Model& model_;
  const Target& target_;
  const ExtraOutputs extras_;
  Fields fields_;
  std::vector<double> numbers_;
};

}  // namespace headrace
