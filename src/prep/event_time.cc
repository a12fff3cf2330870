#include "prep/event_time.h"

#include "data/column_names.h"
#include "data/time_rules.h"
#include "prep/stand_ins.h"

namespace headrace {
namespace {

/// An event time must be present in this share of the rows. A sparser column records something that happened to only
/// some of them, such as a cancellation.
constexpr double kMinDatedShare = 0.9;

/// Returns whether dates look like the birthdays of living people: irregular, spread over decades, and mostly long ago.
bool look_like_births(std::span<const ValueCount> dates, bool is_whole_column) {
  const double span = dates.back().value - dates.front().value;
  const double late_date = dates[dates.size() * 9 / 10].value;
  if (span < 20 * kSecondsInAYear || late_date > (2008 - 1970) * kSecondsInAYear) return false;
  // A long series has a date for each day, month or year, and so no step is much longer than the usual one.
  std::vector<double> steps;
  for (size_t i = 1; i < dates.size(); ++i) steps.push_back(dates[i].value - dates[i - 1].value);
  std::ranges::sort(steps);
  const bool is_regular = steps[steps.size() * 3 / 4] <= 1.1 * steps[steps.size() / 4];
  const bool has_hours =
      std::ranges::any_of(dates, [](const ValueCount& date) { return std::fmod(date.value, kSecondsInADay) != 0; });
  return !has_hours && !(is_regular && is_whole_column);
}

/// Returns the 10th percentile of a column's distinct times, or nothing if the column cannot be the event time.
std::optional<double> early_time(const Schema& schema, const TrainingSummary& summary, size_t column) {
  std::vector<ValueCount> times = count_values(summary.sample.column(column));
  remove_stand_ins(times);
  uint64_t dated = 0;
  for (const ValueCount& time : times) dated += time.rows;
  if (times.size() < 2 || static_cast<double>(dated) < kMinDatedShare * static_cast<double>(summary.sample.size()))
    return std::nullopt;
  const bool is_whole_column = summary.sample.size() == summary.rows || dated >= 4 * times.size();
  const bool is_named_as_event = event_name(schema[column].name) == EventName::kEvent;
  if (!is_named_as_event && look_like_births(times, is_whole_column)) return std::nullopt;
  return times[times.size() / 10].value;
}

}  // namespace

double first_late_stand_in(const TrainingSummary& summary, size_t column) {
  // The sample may miss a stand-in, but no real event lies this far ahead.
  constexpr double kFarFuture = (2200 - 1970) * kSecondsInAYear;
  const std::vector<ValueCount> times = count_values(summary.sample.column(column));
  for (const ValueCount& stand_in : find_stand_ins(times)) {
    if (stand_in.value > times[times.size() / 2].value) return std::min(stand_in.value, kFarFuture);
  }
  const bool has_stray =
      !times.empty() && times[times.size() / 2].value < kFarFuture && summary.columns[column].max >= kFarFuture;
  return has_stray ? kFarFuture : INFINITY;
}

bool may_be_event_time(const Column& column) {
  return column.type == ColumnType::kTime && event_name(column.name) != EventName::kNever;
}

std::optional<size_t> find_event_time(const Schema& schema, const TrainingSummary& summary,
                                      std::span<const size_t> candidates) {
  std::optional<size_t> best;
  std::pair<EventName, double> best_rank;
  for (const size_t column : candidates) {
    const std::optional<double> early = early_time(schema, summary, column);
    if (!early) continue;
    // Among equal names, later times win, since the dates of a customer or a product reach further back than the
    // events do.
    const std::pair rank(event_name(schema[column].name), *early);
    if (best && rank <= best_rank) continue;
    best = column;
    best_rank = rank;
  }
  return best;
}

}  // namespace headrace
