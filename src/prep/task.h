// Whether a target is classes or an amount.
#pragma once

#include "headrace/options.h"
#include "prep/labels.h"

namespace headrace {

/// With more whole numbers than this, a target is an amount unless there is evidence that it is not.
inline constexpr size_t kUsualMaxClasses = 20;

struct TaskChoice {
  Task task = Task::kBinary;
  std::string reason;  ///< Where whole numbers could have been either.
};

/// Throws if the training rows cannot tell, or if an amount has a value that seems to stand in for missing. `features`
/// are the columns that may show whether neighbouring labels are alike.
[[nodiscard]] TaskChoice infer_task(const LabelColumn& target, std::span<const size_t> features);

}  // namespace headrace
