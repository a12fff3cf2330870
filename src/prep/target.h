#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/table.h"
#include "headrace/options.h"
#include "prep/labels.h"
#include "runtime/context.h"

namespace headrace {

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
  [[nodiscard]] std::vector<Label> classes() const;
  /// The spellings are left out: they are no part of what was learned.
  void fields(auto& archive) { archive(task, column, keys, shares, mean, scale); }
};

struct TargetOptions {
  Task task = Task::kBinary;
  std::optional<std::string> positive;
  std::vector<std::string> classes;  ///< Beside those of the training rows.
};

/// The training rows' labels, and any of `classes` that they lack.
[[nodiscard]] std::vector<Label> classes_of(const LabelColumn& column, const std::vector<std::string>& classes);

/// Infers the positive label, unless it is given. Throws if the labels cannot serve the task.
[[nodiscard]] Target fit_target(const LabelColumn& column, const Moments& moments, const TargetOptions& options);

/// Turns the cells of one table's target column into the labels that learners see.
class LabelCoder {
 public:
  /// `aliases` are those of that table, which need not be the one that the target was fitted on.
  explicit LabelCoder(const Target& target, const LabelAliases& aliases = {});

  /// `key` is as ColumnAccess::keys gives it. NaN for a class that training never saw.
  [[nodiscard]] float code(double key) const;
  void code(const double* keys, size_t count, float* out) const;
  [[nodiscard]] const std::vector<std::pair<double, float>>& classes() const { return classes_; }

 private:
  const Target& target_;
  std::vector<std::pair<double, float>> classes_;  ///< Sorted by key.
};

/// Throws if a training row has a label that is none of the classes, as may happen when a model is continued.
void check_known_labels(const Target& target, const LabelColumn& column);

/// Checks the test rows' labels against the classes. A few unknown ones get a warning. If `strict`, as for rows from
/// another source, many of them, or any beside two classes, are an error that shows both.
void check_test_labels(Context& context, const Target& target, const LabelColumn& column, bool strict);

}  // namespace headrace
