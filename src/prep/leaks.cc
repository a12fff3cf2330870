#include "prep/leaks.h"

#include "base/text.h"

namespace headrace {
namespace {

using Pairs = std::vector<std::pair<double, double>>;  // A feature's value and the label, sorted.

constexpr uint64_t kFewestRareRows = 10;

/// The rows that a constant answer gets wrong.
size_t constant_errors(std::vector<double> labels) {
  std::ranges::sort(labels);
  size_t most = 0;
  for (auto run = labels.begin(); run != labels.end();) {
    const auto end = std::upper_bound(run, labels.end(), *run);
    most = std::max<size_t>(most, end - run);
    run = end;
  }
  return labels.size() - most;
}

/// Whether the label hardly ever changes within a value or, for a number, along its range.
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
      errors += std::exchange(group, 0) - std::exchange(longest_run, 0);
      values += i < pairs.size() ? 1 : 0;
    }
    ++group;
  }
  if (errors * 50 > baseline_errors) return false;
  const bool few_values = values <= classes || values * 10 <= std::min(pairs.size(), 5 * baseline_errors);
  return few_values || (ordered && changes < classes && baseline_errors >= 10);
}

bool tracks_number(const Pairs& pairs) {
  std::vector<double> x;
  std::vector<double> y;
  for (const auto& [value, label] : pairs) {
    if (!std::isfinite(value)) continue;
    x.push_back(value);
    y.push_back(label);
  }
  if (x.size() * 2 < pairs.size()) return false;
  const Moments mx = Moments::of(x);
  const Moments my = Moments::of(y);
  double product = 0;
  for (size_t i = 0; i < x.size(); ++i) product += (x[i] - mx.mean) * (y[i] - my.mean);
  return std::abs(product) > 0.9999 * std::sqrt(mx.squares * my.squares);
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

void warn_of_leaks(Context& context, const Schema& schema, const TrainingSummary& summary, const Target& target,
                   const Transforms& transforms) {
  const std::vector<double> labels = summary.sample.column(find_column(schema, target.column.name).value());
  uint64_t rare_rows = summary.rows;  // Outside the commonest class.
  for (const auto& [label, count] : summary.labels.labels) rare_rows = std::min(rare_rows, summary.rows - count.rows);
  std::vector<uint8_t> leaks(transforms.inputs.size());
  context.pool().for_each(leaks.size(), context.pool().size(), [&](size_t input, unsigned) {
    const Column& column = transforms.inputs[input];
    const size_t index = find_column(schema, column.name).value();
    const size_t classes = target.task == Task::kRegression ? 0 : target.keys.size();
    const bool is_copy =
        classes > 1 && rare_rows >= kFewestRareRows && summary.columns[index].labels.values() == classes;
    leaks[input] =
        is_copy || gives_away(summary.sample.column(index), kind_of(column.type) == CellKind::kNumber, labels, classes)
            ? 1
            : 0;
  });
  for (size_t input = 0; input < leaks.size(); ++input) {
    if (leaks[input] == 0) continue;
    const std::string& name = transforms.inputs[input].name;
    context.warn("leak", formatted("column {} gives away the target {} by itself, which suggests a leak. If it "
                                   "will not be known when you predict, pass --drop {}.",
                                   quote(name), quote(target.column.name), printable(name)));
  }
}

}  // namespace headrace
