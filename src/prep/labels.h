// Interprets the text of a target's labels: it merges spellings, catches typos and picks the positive class.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/table.h"
#include "prep/summary.h"

namespace headrace {

struct Label {
  double key = 0;  ///< The label as ColumnAccess::keys gives it.
  std::string text;
  uint64_t rows = 0;
  double weight = 0;
};

/// A target column, with its summary.
struct LabelColumn {
  const Table& table;
  size_t index;
  const Summary& summary;

  [[nodiscard]] const Column& column() const { return table.schema()[index]; }
  [[nodiscard]] bool is_text() const { return column().type == ColumnType::kString; }
  /// Returns the file and the column for the start of an error message, such as `sales.csv, column "y"`.
  [[nodiscard]] std::string place() const;
  /// Returns the labels in `counts`, sorted by their text or, if they are numbers, by value.
  [[nodiscard]] std::vector<Label> labels(const LabelCounts& counts) const;
  /// Returns the labels of the training rows and the test rows together.
  [[nodiscard]] std::vector<Label> all_labels() const;
  /// Returns the key of a cell with this text, or nothing if the column cannot hold such a cell.
  [[nodiscard]] std::optional<double> key_of(const std::string& text) const;
};

[[nodiscard]] std::vector<std::string> texts_of(const std::vector<Label>& labels);

/// Returns the number that a label stands for, if any. Words such as true, Y and positive are 1, and their opposites
/// are 0.
[[nodiscard]] std::optional<double> label_value(const std::string& label);
/// Returns a label without letter case, Unicode variants, or the punctuation at its ends.
[[nodiscard]] std::string label_core(const std::string& label);

/// Maps the spellings of each label to its most frequent spelling in the training rows. Labels in `kept` stay as they
/// are.
[[nodiscard]] LabelAliases merge_spellings(const LabelColumn& column, const std::vector<std::string>& kept);
/// Maps the spellings in `column` to the known `classes`.
[[nodiscard]] LabelAliases match_spellings(const LabelColumn& column, const std::vector<Label>& classes);

/// Throws if a label is probably a mistake: a rare label that is one letter away from a common one, or a word among
/// numbers. The labels in `kept` are intended, and are not checked.
void check_for_stray_labels(const LabelColumn& column, const std::vector<std::string>& kept);

/// Returns which of two labels is the positive class by default: 0 for `first` and 1 for `second`.
[[nodiscard]] size_t usual_positive(const Label& first, const Label& second);

}  // namespace headrace
