#pragma once

#include <string>
#include <vector>

#include "headrace/results.h"
#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// Everything needed to turn raw rows into predictions.
struct Model {
  Transforms transforms;
  Target target;
  std::vector<float> weights;  ///< As LinearLayout places them.
  std::string weight_column;   ///< Whose values weigh the rows in scores, if it was given.

  /// Covers the schema, transforms and parameters, and nothing else.
  [[nodiscard]] Digest digest() const;
  [[nodiscard]] ModelReport report(const std::string& path) const { return {"linear", path, digest().hex()}; }
  [[nodiscard]] TargetReport target_report() const { return {target.task, target.column.name, target.labels}; }
};

}  // namespace headrace
