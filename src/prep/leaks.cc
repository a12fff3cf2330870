#include "prep/leaks.h"

#include "base/text.h"
#include "data/column_names.h"
#include "prep/sample_values.h"

namespace headrace {
namespace {

using Pairs = std::vector<std::pair<double, double>>;  // Each pair is a row's feature value and its label.

constexpr uint64_t kMinRareRows = 10;
constexpr uint64_t kMinRowsToBeCertain = 50;
constexpr uint64_t kMinRowsOfAValue = 10;

/// Counts the rows that are wrong if the most frequent label is always predicted.
size_t constant_errors(std::vector<double> labels) {
  std::ranges::sort(labels);
  size_t longest_run = 0;
  for (auto run = labels.begin(); run != labels.end();) {
    const auto end = std::upper_bound(run, labels.end(), *run);
    longest_run = std::max<size_t>(longest_run, end - run);
    run = end;
  }
  return labels.size() - longest_run;
}

/// Returns whether the label hardly ever changes within a value or, for a number, along its range. `pairs` must be
/// sorted.
bool determines_class(const Pairs& pairs, bool ordered, size_t classes, size_t baseline_errors) {
  size_t values = 1;
  size_t errors = 0;
  size_t changes = 0;
  size_t run = 1;
  size_t longest_run = 0;
  size_t group = 1;
  for (size_t i = 1; i <= pairs.size(); ++i) {
    const bool same_value = i < pairs.size() && pairs[i].first == pairs[i - 1].first;
    const bool same_label = i < pairs.size() && pairs[i].second == pairs[i - 1].second;
    changes += i < pairs.size() && !same_label ? 1 : 0;
    longest_run = std::max(longest_run, run);
    run = same_value && same_label ? run + 1 : 1;
    if (!same_value) {
      errors += group - longest_run;  // These rows do not have their value's most frequent label.
      group = 0;
      longest_run = 0;
      values += i < pairs.size() ? 1 : 0;
    }
    ++group;
  }
  if (errors * 50 > baseline_errors) return false;
  const bool few_values = values <= classes || values * 10 <= std::min(pairs.size(), 5 * baseline_errors);
  return few_values || (ordered && changes < classes && baseline_errors >= 10);
}

bool lie_on_a_line(const std::vector<double>& x, const std::vector<double>& y) {
  const Moments mx = Moments::of(x);
  const Moments my = Moments::of(y);
  double product = 0;
  for (size_t i = 0; i < x.size(); ++i) product += (x[i] - mx.mean) * (y[i] - my.mean);
  return std::abs(product) > 0.9999 * std::sqrt(mx.squares * my.squares);
}

bool tracks_number(const Pairs& pairs) {
  std::vector<double> x;
  std::vector<double> y;
  for (const auto& [value, label] : pairs) {
    if (!std::isfinite(value)) continue;
    x.push_back(value);
    y.push_back(label);
  }
  return x.size() * 2 >= pairs.size() && lie_on_a_line(x, y);
}

/// Returns whether sorting the sample by `values` and by `labels` gives the same order, or the opposite one.
bool is_same_ranking(const std::vector<double>& values, const std::vector<double>& labels) {
  constexpr size_t kMinValues = 50;
  Pairs pairs;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isnan(values[i])) pairs.emplace_back(values[i], labels[i]);
  }
  if (pairs.size() * 2 < values.size()) return false;
  const auto all_steps = [&](auto is_allowed) {
    return std::ranges::adjacent_find(pairs, std::not_fn(is_allowed)) == pairs.end();
  };
  // The first few unsorted rows rule out most columns, which saves the sort.
  const auto agree = [](const auto& a, const auto& b) { return (a.first - b.first) * (a.second - b.second) >= 0; };
  const auto oppose = [](const auto& a, const auto& b) { return (a.first - b.first) * (a.second - b.second) <= 0; };
  const auto is_monotonic = [&] { return all_steps(agree) || all_steps(oppose); };
  if (!is_monotonic()) return false;
  std::ranges::sort(pairs);
  if (count_values(values).size() < kMinValues || !is_monotonic()) return false;
  // Columns such as a gain and a loss never disagree either, but only because one of them is always zero. Comparing the
  // ranks rules them out.
  std::vector<double> x;
  std::vector<double> y;
  for (const auto& [value, label] : pairs) {
    x.push_back(value);
    y.push_back(label);
  }
  return lie_on_a_line(ranks_of(x), ranks_of(y));
}

/// Returns whether each sampled value has one class, and there are hardly more values than classes.
bool is_other_name_of_classes(const std::vector<double>& values, const std::vector<double>& labels, size_t classes) {
  const ValueGroups groups(values);
  if (groups.counts.size() > classes + 1 || groups.counts.size() * kMinRowsOfAValue > values.size()) return false;
  std::vector<double> label_of_group(groups.counts.size());
  for (size_t r = 0; r < labels.size(); ++r) label_of_group[groups.of_row[r]] = labels[r];
  for (size_t r = 0; r < labels.size(); ++r) {
    if (label_of_group[groups.of_row[r]] != labels[r]) return false;
  }
  return true;
}

enum class Leak : uint8_t { kNone, kLikely, kCertain };

Leak leak_of(const Schema& schema, const TrainingSummary& summary, size_t column, const Target& target,
             const std::vector<double>& labels) {
  uint64_t rare_rows = summary.rows;  // The rows outside the most frequent class.
  for (const auto& [label, count] : summary.labels.labels) rare_rows = std::min(rare_rows, summary.rows - count.rows);
  const ColumnSummary& cells = summary.columns[column];
  std::vector<double> values = summary.sample.column(column);
  if (kind_of(schema[column].type) == CellKind::kSparse) std::ranges::fill(values, kMissingNumber);
  const bool are_numbers = kind_of(schema[column].type) == CellKind::kNumber;
  const size_t classes = target.keys.size();
  const auto maps_to_labels = [&](const LabelMap& map) {
    return map.has_several_labels() && map.values() * kMinRowsOfAValue <= summary.rows;
  };
  // A column with many more values than labels may be a true cause, as a product decides its department.
  const size_t label_count = summary.labels.labels.size();
  const bool is_other_name = cells.labels.values() <= label_count + 1 || names_an_outcome(schema[column].name);
  const bool decides_label = maps_to_labels(cells.labels) && cells.present * 10 >= summary.rows * 9;
  const bool restates = (decides_label && is_other_name) || maps_to_labels(cells.labels_by_presence) ||
                        (classes >= LabelMap::kMaxValues && is_other_name_of_classes(values, labels, classes)) ||
                        (classes == 0 && are_numbers && is_same_ranking(values, labels));
  if (restates && rare_rows >= kMinRareRows && summary.rows >= kMinRowsToBeCertain) return Leak::kCertain;
  if (decides_label && rare_rows >= kMinRareRows) return Leak::kLikely;
  std::vector<double> gaps = values;
  for (double& value : gaps) value = std::isnan(value) ? 1 : 0;
  const bool gaps_give_away = classes > 0 && cells.present < summary.rows && gives_away(gaps, false, labels, classes);
  return gaps_give_away || gives_away(values, are_numbers, labels, classes) ? Leak::kLikely : Leak::kNone;
}

}  // namespace

bool gives_away(std::span<const double> values, bool are_numbers, const std::vector<double>& labels, size_t classes) {
  const size_t baseline_errors = constant_errors(labels);
  if (labels.size() < 20 || baseline_errors < 2) return false;
  Pairs pairs;
  for (size_t i = 0; i < values.size(); ++i)
    pairs.emplace_back(std::isnan(values[i]) ? INFINITY : values[i], labels[i]);
  if (classes == 0) return are_numbers && tracks_number(pairs);
  std::ranges::sort(pairs);
  return determines_class(pairs, are_numbers, classes, baseline_errors);
}

void check_for_leaks(Context& context, const Schema& schema, const TrainingSummary& summary, const Target& target,
                     const Transforms& transforms, bool is_allowed) {
  const std::vector<double> labels = summary.sample.column(find_column(schema, target.column.name).value());
  std::vector<Leak> leaks(transforms.inputs.size());
  context.pool().for_each(leaks.size(), context.pool().size(), [&](size_t input, unsigned) {
    if (transforms.inputs[input].name == target.exposure) return;
    leaks[input] = leak_of(schema, summary, find_column(schema, transforms.inputs[input].name).value(), target, labels);
  });
  std::vector<std::string> certain;
  for (size_t input = 0; input < leaks.size(); ++input) {
    const std::string& name = transforms.inputs[input].name;
    // If the model has only one input, that input hides no other, and a lookup is what the user asked for.
    if (leaks[input] == Leak::kCertain && !is_allowed && leaks.size() > 1) {
      certain.push_back(name);
    } else if (leaks[input] != Leak::kNone) {
      context.warn("leak", formatted("column {} gives away the target {} by itself, which suggests a leak. If it "
                                     "will not be known when you predict, pass [--drop {}]."_msg,
                                     quote(name), quote(target.column.name), shell_word(name)));
    }
  }
  if (certain.empty()) return;
  throw Error(ErrorKind::kData, "leak",
              formatted("{} {} only restate{} the target {}, so a model would learn nothing else",
                        certain.size() == 1 ? "column" : "columns", quote_list(certain), certain.size() == 1 ? "s" : "",
                        quote(target.column.name)),
              formatted("Pass [--drop {}]. If it really is known when you predict, pass [--allow-leak=true]."_msg,
                        shell_word(join(certain, ","))));
}

}  // namespace headrace
