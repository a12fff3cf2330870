// Infers the task from the target: binary classification, multiclass classification or regression.
#pragma once

#include "headrace/options.h"
#include "prep/labels.h"

namespace headrace {

/// A target with more distinct whole numbers than this is an amount, unless there is evidence that it is not.
inline constexpr size_t kUsualMaxClasses = 20;

struct TaskChoice {
  Task task = Task::kBinary;
  std::string reason;  ///< Explains the choice, if whole numbers could have been classes or amounts.
};

/// Chooses the task. Throws if the training rows cannot tell, or if the target has a value that seems to stand in for
/// missing. `features` are the columns that may show whether neighbouring labels have similar rows.
[[nodiscard]] TaskChoice infer_task(const LabelColumn& target, std::span<const size_t> features);

}  // namespace headrace
