#include "migration/table_choices.h"

#include "base/text.h"

namespace headrace::migration {

Task task(const LabelColumn& target) {
  const LabelCounts& counts = target.summary.training.labels;
  const ColumnSummary& cells = target.summary.training.columns[target.index];
  const size_t classes = counts.too_many ? SIZE_MAX : counts.labels.size();
  if (target.column().type == ColumnType::kTime) return Task::kRegression;
  if (classes <= 2) return Task::kBinary;
  const bool are_few_integers = cells.whole && classes <= 20 && 2 * classes <= cells.present;
  return target.is_text() || are_few_integers ? Task::kMulticlass : Task::kRegression;
}

std::string positive_label(const std::vector<Label>& two_classes) {
  for (const Label& label : two_classes) {
    const std::string word = lower(label.text);
    if (word == "true" || word == "yes" || parse_as<double>(word.substr(word.starts_with('+') ? 1 : 0)) == 1)
      return label.text;
  }
  return two_classes[two_classes[0].weight < two_classes[1].weight ? 0 : 1].text;
}

SplitRule with_positions(const Dataset& dataset) {
  SplitRule rule = dataset.rule();
  const RowCounts& rows = dataset.totals().rows;
  const double distinct = dataset.summary().distinct_rows.count();
  rule.by_position = distinct < 1e9 && static_cast<double>(rows.total() - rows.of(Side::kSkipped)) >= 10 * distinct;
  const TrainingSummary& training = dataset.summary().training;
  rule.validates_by_position = rule.by_position || training.examples.count() > 1.2 * training.inputs.count();
  return rule;
}

}  // namespace headrace::migration
