// The spellings of a target's labels.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/table.h"
#include "prep/summary.h"

namespace headrace {

struct Label {
  double key = 0;  ///< As ColumnAccess::keys gives it.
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
  /// "sales.csv, column "y"", to start an error with.
  [[nodiscard]] std::string place() const;
  /// Text in its alphabetical order, and numbers in theirs.
  [[nodiscard]] std::vector<Label> labels(const LabelCounts& counts) const;
  /// Those of the training rows and the test rows together.
  [[nodiscard]] std::vector<Label> all_labels() const;
  /// The key that a cell with this text has, or nothing if it cannot be one of this column.
  [[nodiscard]] std::optional<double> key_of(const std::string& text) const;
};

[[nodiscard]] std::vector<std::string> texts_of(const std::vector<Label>& labels);

/// The number that a label stands for, where the likes of true, Y and positive are 1, and their opposites 0.
[[nodiscard]] std::optional<double> label_value(const std::string& label);
/// A label without letter case, Unicode variants, or the punctuation at its ends.
[[nodiscard]] std::string label_core(const std::string& label);

/// Maps the spellings of each label to the one that most training rows have. Those in `kept` stay as they are.
[[nodiscard]] LabelAliases merge_spellings(const LabelColumn& column, const std::vector<std::string>& kept);
/// Maps the spellings in `column` to the known `classes`.
[[nodiscard]] LabelAliases match_spellings(const LabelColumn& column, const std::vector<Label>& classes);

/// Throws if a label is likely a mistake: a rare one that is a letter away from a common one, or a word among numbers.
/// Those in `kept` are meant.
void check_for_stray_labels(const LabelColumn& column, const std::vector<std::string>& kept);

/// Which of two labels is the positive one, unless the user says.
[[nodiscard]] size_t usual_positive(const Label& first, const Label& second);

}  // namespace headrace
