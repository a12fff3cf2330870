#pragma once

#include <string>
#include <vector>

#include "headrace/results.h"
#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// The options of training that say what the data's values mean. They are the defaults wherever the model is used.
struct ValueConventions {
  bool has_nulls = false;
  std::vector<std::string> nulls;
  std::string decimal;    ///< One character, or empty if it was not given.
  std::string thousands;  ///< Likewise.
  std::string date_order;

  [[nodiscard]] static ValueConventions of(const ReadOptions& options);
  /// `options`, with what they leave unset filled in.
  [[nodiscard]] ReadOptions under(ReadOptions options) const;
  void fields(auto& archive) { archive(has_nulls, nulls, decimal, thousands, date_order); }
};

/// The query that a model was trained on. It is for people to read, and is never run.
struct QueryRecord {
  std::string text;
  std::map<std::string, std::string> types;  ///< Given for its tables. They are the defaults for later queries.

  void fields(auto& archive) { archive(text, types); }
};

/// Everything needed to turn raw rows into predictions.
struct Model {
  Transforms transforms;
  Target target;
  std::vector<float> weights;  ///< As LinearLayout places them.
  std::string weight_column;   ///< Whose values weigh the rows in scores, if it was given.
  ValueConventions conventions;
  QueryRecord query;

  /// Covers the schema, transforms and parameters, and nothing else.
  [[nodiscard]] Digest digest() const;
  [[nodiscard]] ModelReport report(const std::string& path) const { return {"linear", path, digest().hex()}; }
  [[nodiscard]] TargetReport target_report() const { return {target.task, target.column.name, target.labels}; }
};

}  // namespace headrace
