#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/table.h"
#include "headrace/options.h"
#include "prep/labels.h"
#include "runtime/context.h"

namespace headrace {

/// The column that a model predicts, and how its labels are coded for learners.
struct Target {
  static constexpr uint32_t kPartVersion = 2;

  Task task = Task::kBinary;
  Column column;
  /// Each class's value, or its hash if the column is text. For a binary task, the positive class is second.
  std::vector<double> keys;
  std::vector<double> shares;  ///< Each class's share of the training weight.
  double mean = 0;             ///< For regression, learners see (label - mean) / scale.
  double scale = 1;
  std::vector<std::string> labels;  ///< Each class as the user spelled it.

  std::string exposure;           ///< If it is set, learners see rates, and a prediction is a rate times this column.
  std::string group;              ///< The column that a ranking's rows are grouped by.
  std::vector<double> quantiles;  ///< The levels that a model of quantiles predicts, in rising order.
  std::vector<float> constant_margins;  ///< The training labels' quantiles at those levels, as coded labels.
  /// The least variance that coded labels have around even a perfect prediction, at the mean label.
  double min_dispersion = 0;
  bool is_floored = false;  ///< A prediction below zero is raised to zero.
  /// Under a floor, a prediction up to this is zero too. A quantile that is truly zero is only ever learned nearly so.
  double nearly_zero = 0;

  [[nodiscard]] bool is_supervised() const { return has_target(task); }
  /// Returns how many scores a model gives for each row.
  [[nodiscard]] size_t outputs() const {
    return task == Task::kMulticlass ? keys.size() : std::max<size_t>(quantiles.size(), 1);
  }
  /// Returns the output that is a regression's `prediction`. Among quantiles, it is the one nearest to the median.
  [[nodiscard]] size_t main_output() const;
  [[nodiscard]] std::vector<Label> classes() const;
  /// The labels' spellings are left out, since they are not part of what was learned.
  void fields(auto& archive) {
    archive(task, column, keys, shares, mean, scale);
    if (archive.has_version(2))
      archive(exposure, group, quantiles, constant_margins, min_dispersion, is_floored, nearly_zero);
  }
};

struct TargetOptions {
  Task task = Task::kBinary;
  std::optional<std::string> positive;
  std::vector<std::string> classes;  ///< Classes to add to those of the training rows.
};

/// Returns the training rows' labels and any of `classes` that they lack, sorted.
[[nodiscard]] std::vector<Label> classes_of(const LabelColumn& column, const std::vector<std::string>& classes);

/// Fits the target to the training labels, and infers the positive label unless it is given. Throws if the labels do
/// not suit the task.
[[nodiscard]] Target fit_target(const LabelColumn& column, const Moments& moments, const TargetOptions& options);

/// Turns the cells of one table's target column into the labels that learners see.
class LabelCoder {
 public:
  /// `aliases` belong to the table that is read, which need not be the one that the target was fitted on.
  explicit LabelCoder(const Target& target, const LabelAliases& aliases = {});

  /// Codes a key from ColumnAccess::keys. Returns NaN for a class that training never saw.
  [[nodiscard]] float code(double key) const;
  void code(const double* keys, size_t count, float* out) const;
  [[nodiscard]] const std::vector<std::pair<double, float>>& classes() const { return classes_; }

 private:
  const Target& target_;
  std::vector<std::pair<double, float>> classes_;  ///< Sorted by key.
};

/// Throws if a training row's label is not among the classes, as may happen when a model is continued.
void check_known_labels(const Target& target, const LabelColumn& column);

/// Checks the test rows' labels against the classes, and warns about unknown ones. If `strict` is set, as for rows from
/// another source, it throws instead if the task is binary or more than 5% of the rows have an unknown label.
void check_test_labels(Context& context, const Target& target, const LabelColumn& column, bool strict);

}  // namespace headrace
