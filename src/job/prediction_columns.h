#pragma once

#include "job/row_output.h"
#include "model/predictor.h"

namespace headrace {

/// Predictions as Arrow columns.
class PredictionColumns {
 public:
  using Fields = std::vector<std::shared_ptr<arrow::Field>>;

  /// If `typed`, labels that were numbers or booleans come out as such, and otherwise as the text that they were.
  PredictionColumns(const Model& model, bool all_probabilities, bool typed);

  /// The kept columns, and then the predictions'. Throws if two have the same name.
  [[nodiscard]] Fields after(Fields kept) const;
  /// It lasts as long as this does.
  [[nodiscard]] RowOutput output(const Context& context, const std::vector<std::string>& kept) const;

 private:
  void append(const Predictions& predictions, RowOutput::Arrays& columns) const;
  [[nodiscard]] std::shared_ptr<arrow::Array> labels(const std::vector<int32_t>& classes) const;

  const Model& model_;
  const Target& target_;
  const bool all_probabilities_;
  Fields fields_;
  std::vector<double> numbers_;
};

}  // namespace headrace
