// Tables for the terminal. Each is empty if there is nothing to show, and otherwise ends in a blank line.
#pragma once

#include "headrace/results.h"

namespace headrace {

/// A table whose cells are aligned in columns and escaped for the terminal.
class TextTable {
 public:
  void add_column(const std::string& name, bool is_number = true);
  /// Appends the next cell, in row-major order.
  void add(const std::string& text);
  void add(double number);
  [[nodiscard]] std::string text(const std::string& indent, bool underlines) const;

 private:
  std::vector<bool> is_number_;
  std::vector<std::string> cells_;
};

/// Tables are cut to this size. The JSON output has the rest.
inline constexpr size_t kMaxTableRows = 60;
/// Returns the indented table, with a note if it shows only some of `rows`.
[[nodiscard]] std::string table_text(const TextTable& table, size_t rows = 0);

// The texts that the HTML report shares.

[[nodiscard]] std::string score_text(double number);
/// Returns text such as "± 0.0031", or a dash.
[[nodiscard]] std::string error_bar_text(const Scores& scores, const std::string& metric);
[[nodiscard]] std::string candidate_name(const EnsembleCandidate& candidate);
[[nodiscard]] std::string candidate_share(const EnsembleCandidate& candidate);
/// Returns the headings, a row for each fold, their mean, and its error bar. There must be some folds.
[[nodiscard]] std::vector<std::vector<std::string>> fold_cells(const CrossValidation& validation);

[[nodiscard]] std::string candidate_table(const EnsembleReport& ensemble);
[[nodiscard]] std::string fold_table(const CrossValidation& validation);
[[nodiscard]] std::string score_table(const Scores& scores, const std::string& title);
[[nodiscard]] std::string class_table(const Scores& scores, const TargetReport& target);
[[nodiscard]] std::string confusion_table(const Scores& scores, const TargetReport& target);
[[nodiscard]] std::string calibration_table(const Scores& scores);
[[nodiscard]] std::string decile_table(const Scores& scores);
[[nodiscard]] std::string quantile_table(const Scores& scores);
[[nodiscard]] std::string group_table(const std::string& column, const std::vector<GroupScores>& groups);
[[nodiscard]] std::string search_table(const std::vector<CandidateReport>& candidates);
[[nodiscard]] std::string feature_table(const InspectResult& result);

}  // namespace headrace
