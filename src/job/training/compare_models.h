// Scores two models on the same rows, and says whether the new one is better.
#pragma once

#include "job/input.h"

namespace headrace {

/// Throws a usage Error unless both models predict the same thing. `old_name` and `remedy` are for its message.
void check_comparable(const ModelSpec& old_model, const ModelSpec& new_model, const std::string& old_name,
                      const std::string& remedy);

/// Returns the columns to read besides the new model's, so that one reading of the files can serve both models.
[[nodiscard]] ColumnRequest columns_for_comparing(const ModelSpec& old_model, const ModelSpec& new_model);

/// Labelled rows that were opened for the new model.
struct ComparedRows {
  Executor& executor;
  InputRequest request;  ///< It opens them again, if the old model reads its cells in another way.
  RowChoice side = RowChoice::kTest;
  std::string by;
};

struct ComparedModels {
  Comparison comparison;
  // Whether each seems to have been trained on the rows.
  bool old_saw_rows = false;
  bool new_saw_rows = false;
};

[[nodiscard]] ComparedModels compare_models(Job& job, const Model& old_model, const Model& new_model,
                                            const ComparedRows& rows);

}  // namespace headrace
