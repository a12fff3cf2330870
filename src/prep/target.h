#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/table.h"
#include "headrace/options.h"
#include "prep/summary.h"
#include "runtime/context.h"

namespace headrace {

/// A target of whole numbers with more values than this is taken for a regression.
inline constexpr size_t kMostInferredClasses = 20;

/// What is predicted, and how it is coded for learners.
struct Target {
  Task task = Task::kBinary;
  Column column;
  /// Each class's value, or its hash if the column is text. For a binary task, the positive class is second.
  std::vector<double> keys;
  std::vector<double> shares;  ///< Each class's share of the training weight.
  double mean = 0;             ///< For regression, learners see (label - mean) / scale.
  double scale = 1;
  std::vector<std::string> labels;  ///< Each class as the user spelled it.

  [[nodiscard]] bool is_supervised() const { return task <= Task::kRegression; }
  /// How many scores a model gives for each row.
  [[nodiscard]] size_t outputs() const { return task == Task::kMulticlass ? keys.size() : 1; }
  /// The spellings are left out: they are no part of what was learned.
  void fields(auto& archive) { archive(task, column, keys, shares, mean, scale); }
};

struct TargetOptions {
  size_t column = 0;
  std::optional<Task> task;
  std::optional<std::string> positive;
  std::vector<std::string> classes;  ///< Beside those of the training rows.
};

/// Infers the task and the positive label, unless they are given. Throws if the labels cannot serve the task.
[[nodiscard]] Target fit_target(Context& context, const Table& table, const Summary& summary, const Moments& moments,
                                const TargetOptions& options);

/// Turns the cells of one table's target column into the labels that learners see.
class LabelCoder {
 public:
  /// `type` is the column's type in that table, which need not be the table that the target was fitted on.
  LabelCoder(const Target& target, ColumnType type);

  /// `key` is as ColumnAccess::keys gives it. NaN for a class that training never saw.
  [[nodiscard]] float code(double key) const;
  void code(const double* keys, size_t count, float* out) const;
  [[nodiscard]] const std::vector<std::pair<double, float>>& classes() const { return classes_; }

 private:
  const Target& target_;
  std::vector<std::pair<double, float>> classes_;  ///< Sorted by key.
};

/// Throws if a training row has a label that is none of the classes, as may happen when a model is continued.
void check_known_labels(const Target& target, const Table& table, size_t column, const Summary& summary);

/// Checks the test rows' labels against the classes. A few unknown ones get a warning. If `strict`, as for rows from
/// another source, any that look like another spelling of the classes are an error that shows both.
void check_test_labels(Context& context, const Target& target, const Table& table, size_t column,
                       const Summary& summary, bool strict);

}  // namespace headrace
