#include "prep/task.h"

#include "base/text.h"
#include "data/column_names.h"
#include "headrace/error.h"
#include "prep/label_order.h"
#include "prep/stand_ins.h"

namespace headrace {
namespace {

std::vector<ValueCount> values_of(const LabelCounts& counts) {
  std::vector<ValueCount> values;
  for (const auto& [label, count] : counts.labels) values.push_back({label, count.rows});
  for (const auto& [label, rows] : counts.extremes) values.push_back({label, rows});
  return values;
}

/// Throws if a label seems to stand in for missing. Among classes or a few price points, only the usual stand-ins, such
/// as 999, are suspect.
void check_for_stand_ins(const LabelColumn& target, bool is_amount) {
  const LabelCounts& counts = target.summary.training.labels;
  for (const ValueCount& found : find_stand_ins(values_of(counts), counts.too_many)) {
    const bool has_many_values = counts.too_many || counts.labels.size() > kUsualMaxClasses;
    const bool is_suspect = (is_amount && has_many_values) || is_usual_stand_in(found.value);
    if (found.value == 0 || !is_suspect) continue;
    const std::string value = spell_number(target.column().type, found.value);
    throw Error(ErrorKind::kData, "stand_in_label",
                formatted("{}: the target is {} in {}, far outside all its other values", target.place(), value,
                          plural(found.rows, "training row")),
                formatted("If that means that there is no label, pass [--null {}], with any other words for missing, "
                          "such as NA. If it is real, pass [--task regression]{}."_msg,
                          shell_word(value), counts.too_many ? "" : " or [--task multiclass]"_msg));
  }
}

/// Returns whether the frequencies have a single peak and then thin out, as those of counts and ratings do.
bool is_shaped_like_counts(std::span<const ValueCount> values) {
  const auto peak = std::ranges::max_element(values, {}, &ValueCount::rows);
  for (auto next = values.begin() + 1; next != values.end(); ++next) {
    const auto inner = static_cast<double>(next <= peak ? next->rows : (next - 1)->rows);
    const auto outer = static_cast<double>(next <= peak ? (next - 1)->rows : next->rows);
    if (outer - inner > 3 * std::sqrt(outer + inner)) return false;
  }
  // Three classes of unequal sizes would pass so far, and so would two classes and a typo.
  const auto rows = [&](size_t i) { return static_cast<double>(values[i].rows); };
  const bool has_tail = values.back().rows * 20 < peak->rows || values.front().rows * 20 < peak->rows;
  const bool is_cut_off = rows(1) * rows(1) > 20 * rows(0) * (rows(2) + 1);
  const bool starts_densely = values[2].value - values[0].value == 2;
  return values[0].value >= 0 && starts_densely && has_tail && !(values.size() <= 4 && is_cut_off);
}

std::optional<TaskChoice> choice_by_name(const std::string& name) {
  if (names_a_class(name) == names_an_amount(name)) return std::nullopt;
  return names_a_class(name) ? TaskChoice{Task::kMulticlass, "classes, by its name"}
                             : TaskChoice{Task::kRegression, "an amount, by its name"};
}

std::optional<TaskChoice> choice_for_whole_numbers(const LabelColumn& target, std::span<const size_t> features) {
  const std::vector<ValueCount> values = values_of(target.summary.training.labels);
  if (target.table.rules(target.index).is_categorical) return TaskChoice{Task::kMulticlass, "classes, as declared"};
  if (std::optional<TaskChoice> named = choice_by_name(target.column().name)) return named;
  const bool are_many = values.size() > kUsualMaxClasses;
  const bool are_consecutive = values.back().value - values.front().value < 1.25 * static_cast<double>(values.size());
  if (are_many && !are_consecutive) return TaskChoice{Task::kRegression};

  const LabelOrder order = label_order(target.table.schema(), target.summary.training, target.index, features);
  const bool are_counts = is_shaped_like_counts(values);
  if (order == LabelOrder::kUnordered)
    return TaskChoice{Task::kMulticlass, "classes, since neighbouring values have unlike rows"};
  // Three classes often look ordered by chance.
  if (order == LabelOrder::kOrdered && values.size() > 3)
    return TaskChoice{Task::kRegression, are_many ? "" : "an amount, since neighbouring values have similar rows"};
  if (are_counts)
    return TaskChoice{Task::kRegression, are_many ? "" : "an amount, since its values are spread as counts are"};
  if (are_many) return TaskChoice{Task::kRegression};
  if (lower(target.column().name).ends_with("label")) return TaskChoice{Task::kMulticlass, "classes, by its name"};
  return std::nullopt;
}

}  // namespace

TaskChoice infer_task(const LabelColumn& target, std::span<const size_t> features) {
  const LabelCounts& counts = target.summary.training.labels;
  const ColumnSummary& cells = target.summary.training.columns[target.index];
  const size_t values = counts.too_many ? SIZE_MAX : counts.labels.size();
  if (values <= 2 && target.column().type != ColumnType::kTime) return {Task::kBinary};
  if (target.is_text()) return {Task::kMulticlass};
  check_for_stand_ins(target, false);
  const bool may_be_classes = target.column().type != ColumnType::kTime && cells.whole && values <= cells.present / 2;
  const std::optional<TaskChoice> choice =
      may_be_classes ? choice_for_whole_numbers(target, features) : TaskChoice{Task::kRegression};
  if (!choice) {
    throw Error(
        ErrorKind::kUsage, "ambiguous_task",
        formatted("{}: the target has {} whole numbers ({}), and the rows do not show whether they are classes "
                  "or amounts",
                  target.place(), values, quote_list(texts_of(target.labels(counts)))),
        "Pass [--task multiclass] if they are codes, or [--task regression] if they are ratings or counts."_msg);
  }
  if (choice->task == Task::kRegression) check_for_stand_ins(target, true);
  return *choice;
}

}  // namespace headrace
