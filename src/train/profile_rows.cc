#include "train/profile_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/text.h"
#include "data/column_names.h"
#include "kernels/kernels.h"
#include "model/predictor.h"
#include "prep/event_time.h"
#include "prep/stand_ins.h"
#include "train/sample_rows.h"

namespace headrace {
namespace {

constexpr size_t kMaxStretches = 16;
constexpr size_t kMinStretchRows = 64;
constexpr size_t kMinPairs = 30;
constexpr size_t kMinTestPredictions = 100;
constexpr size_t kMaxTexts = 8;
/// A number is far from those of training if it lies this many times their range beyond them.
constexpr double kRangesBeyondTraining = 2;
constexpr double kYearsBeyondTraining = 20;

Periods periods_of(const Dataset& dataset, const ModelSpec& model) {
  constexpr double kMinDays = 8;
  constexpr double kPeriodsOfShortTable = 64;
  const Schema& schema = dataset.table().schema();
  const std::optional<size_t> time = event_time_of(dataset, model);
  if (!time) {
    const std::optional<size_t> key = find_column(schema, dataset.rule().cuts.key);
    return key ? Periods{schema[*key], true} : Periods();
  }
  std::vector<ValueCount> times = count_values(dataset.summary().training.sample.column(*time));
  remove_stand_ins(times);
  if (times.size() < 2) return {};
  const double span = times.back().value - times.front().value;
  const bool has_days = schema[*time].type == ColumnType::kTime && span >= kMinDays * kSecondsInADay;
  return {schema[*time], false, has_days ? kSecondsInADay : span / kPeriodsOfShortTable};
}

/// The sampled rows, arranged by their periods.
struct Timeline {
  Timeline(const Dataset& dataset, const Periods& periods) {
    if (periods.column.name.empty()) return;
    const std::vector<double> times = sampled_values(dataset, periods.column);
    std::vector<size_t> order;
    for (size_t row = 0; row < times.size(); ++row) {
      if (!std::isnan(times[row])) order.push_back(row);
      has_hours |= std::abs(std::fmod(times[row], kSecondsInADay)) > 0;
    }
    std::ranges::stable_sort(order, {}, [&](size_t row) { return periods.of(times[row]); });
    for (size_t i = 1; i < order.size(); ++i) {
      if (periods.of(times[order[i - 1]]) == periods.of(times[order[i]])) pairs.emplace_back(order[i - 1], order[i]);
    }
    stretches.resize(periods.is_key ? 0 : std::min(kMaxStretches, order.size() / kMinStretchRows));
    for (size_t i = 0; i < order.size() && !stretches.empty(); ++i)
      stretches[i * stretches.size() / order.size()].push_back(order[i]);
  }

  std::vector<std::pair<size_t, size_t>> pairs;  ///< Each has two rows of one period.
  std::vector<std::vector<size_t>> stretches;    ///< The rows of each stretch of time, from the earliest on.
  bool has_hours = false;
};

/// Returns how much more alike two rows of one period are than any two rows, from 0 to 1.
double correlation_within_periods(const std::vector<double>& values, bool are_categories, const Timeline& timeline) {
  const std::vector<double> compared = are_categories ? values : ranks_of(values);
  const auto difference = [&](size_t a, size_t b) {
    return are_categories ? static_cast<double>(compared[a] != compared[b]) : std::pow(compared[a] - compared[b], 2);
  };
  std::vector<double> differences;
  for (const auto& [a, b] : timeline.pairs) {
    if (!std::isnan(values[a]) && !std::isnan(values[b])) differences.push_back(difference(a, b));
  }
  if (differences.size() < kMinPairs) return 0;
  // The sample is in random order, so its neighbours are any two rows.
  std::vector<size_t> present;
  for (size_t row = 0; row < values.size(); ++row) {
    if (!std::isnan(values[row])) present.push_back(row);
  }
  double overall = 0;
  for (size_t i = 1; i < present.size(); ++i) overall += difference(present[i - 1], present[i]);
  if (overall == 0) return 0;
  const Moments within = Moments::of(differences);
  const double standard_error = within.deviation() / std::sqrt(within.weight);
  return std::max(0.0, 1 - (within.mean + standard_error) / (overall / static_cast<double>(present.size() - 1)));
}

std::vector<double> values_of(const std::vector<double>& values, const std::vector<size_t>& rows) {
  std::vector<double> taken;
  for (const size_t row : rows) taken.push_back(values[row]);
  return taken;
}

/// Raises `usual` to the distances between `whole` and a part of the rows, less what chance usually adds.
void note_changes(const Distribution& whole, const Distribution& part, Changes& usual) {
  const auto raise = [](double& largest, const Distance& distance) {
    largest = std::max(largest, distance.value - distance.noise / 2);
  };
  raise(usual.missing, missing_distance(whole, part));
  raise(usual.fractions, fraction_distance(whole, part));
  raise(usual.values, value_distance(whole, part));
  if (!whole.has_categories) raise(usual.nonzero, value_distance(whole.without_zeros(), part.without_zeros()));
}

/// Returns the share of new categories to expect among later rows.
double usual_unseen_share(const std::vector<double>& values, const ColumnSummary& cells, const Timeline& timeline) {
  const std::vector<ValueCount> counts = count_values(values);
  const auto present = static_cast<double>(std::ranges::count_if(values, [](double x) { return !std::isnan(x); }));
  if (present == 0) return 0;
  // Good and Turing's estimate, for a sample. All rows know at least as many values.
  const double in_sample = static_cast<double>(std::ranges::count(counts, 1, &ValueCount::rows)) / present;
  const double by_chance = std::min(in_sample, cells.distinct.count() / static_cast<double>(cells.present));
  double over_time = 0;
  std::set<double> seen;
  for (size_t s = 0; s < timeline.stretches.size(); ++s) {
    const Distribution stretch = Distribution::of(values_of(values, timeline.stretches[s]), true);
    double unseen = 0;
    for (const ValueShare& item : stretch.values) unseen += seen.insert(item.value).second ? item.share : 0;
    if (2 * s >= timeline.stretches.size() && in_sample < 1)
      over_time = std::max(over_time, (unseen - in_sample) / (1 - in_sample));
  }
  return by_chance + over_time;
}

/// `reference` is the distribution to expect, and `values` show how far stretches of time differ from it.
ValueProfile profile_values(const Column& column, const std::vector<double>& values, const Timeline& timeline,
                            size_t kept_values, Distribution reference) {
  const bool are_categories = reference.has_categories;
  ValueProfile profile{column, std::move(reference)};
  if (const Distribution sizes = profile.distribution.without_zeros().magnitudes();
      !are_categories && !sizes.values.empty()) {
    profile.smallest = sizes.values.front().value;
    profile.largest = sizes.values.back().value;
  }
  profile.distribution.shrink(kept_values);
  for (const std::vector<size_t>& rows : timeline.stretches)
    note_changes(profile.distribution, Distribution::of(values_of(values, rows), are_categories), profile.usual);
  if (timeline.pairs.empty()) return profile;
  std::vector<double> gaps;
  for (const double value : values) gaps.push_back(std::isnan(value) ? 1 : 0);
  profile.missing_correlation = correlation_within_periods(gaps, true, timeline);
  profile.value_correlation = correlation_within_periods(values, are_categories, timeline);
  return profile;
}

void add_categories(const Summary& summary, size_t column, ValueProfile& profile) {
  const DistinctSketch& distinct = summary.training.columns[column].distinct;
  std::set<uint32_t> keys;
  for (const uint32_t hash : distinct.hashes()) keys.insert(static_cast<uint32_t>(profiled_category(hash)));
  profile.known.add({{keys.begin(), keys.end()}, distinct.is_exact() ? UINT32_MAX : *keys.rbegin()});
  Distribution commonest = profile.distribution;
  commonest.shrink(kMaxTexts);
  for (const double hash : summary.training.sample.column(column)) {
    const double key = profiled_category(hash);
    if (std::isnan(key) || commonest.share_of(key) == 0 || profile.texts.contains(key)) continue;
    profile.texts[key] = summary.names[column].find(static_cast<uint32_t>(hash));
  }
  std::erase_if(profile.texts, [](const auto& text) { return text.second.empty(); });
}

/// A number that is no amount is a code, and new ones may be of any size.
ValueProfile profile_input(const Dataset& dataset, const Column& input, bool is_amount, const Periods& periods,
                           const Timeline& timeline, size_t kept_values) {
  const bool are_categories = input.type == ColumnType::kString;
  std::vector<double> values = sampled_values(dataset, input);
  if (are_categories) std::ranges::transform(values, values.begin(), profiled_category);
  ValueProfile profile = profile_values(input, values, timeline, kept_values, Distribution::of(values, are_categories));
  const size_t column = find_column(dataset.table().schema(), input.name).value();
  const ColumnSummary& cells = dataset.summary().training.columns[column];
  if (are_categories) {
    add_categories(dataset.summary(), column, profile);
    profile.usual.unseen = usual_unseen_share(values, cells, timeline);
  }
  // Where the rows have dates, they can show that a name misleads.
  const bool may_be_calendar = timeline.stretches.empty() || timeline.has_hours || profile.value_correlation > 0.5;
  const std::optional<std::pair<double, double>> range = calendar_range(input.name);
  const bool is_number = input.type <= ColumnType::kFloat;
  const bool is_calendar_part =
      range && may_be_calendar &&
      (are_categories || (is_number && cells.whole && cells.min >= range->first && cells.max <= range->second));
  profile.is_calendar =
      input.type == ColumnType::kTime || (input.name == periods.column.name && !periods.is_key) || is_calendar_part;
  if (is_number && is_calendar_part) {
    std::tie(profile.lowest, profile.highest) = *range;
  } else if (input.type == ColumnType::kTime && cells.present > 0) {
    profile.lowest = cells.min - kYearsBeyondTraining * kSecondsInAYear;
    profile.highest = cells.max + kYearsBeyondTraining * kSecondsInAYear;
  } else if (is_number && !is_amount) {
    profile.largest = 0;
  } else if (is_number && !profile.is_calendar && cells.min < cells.max) {
    const double reach = kRangesBeyondTraining * (cells.max - cells.min);
    profile.lowest = cells.min - reach;
    profile.highest = cells.max + reach;
  }
  return profile;
}

/// The sample has no words or lists, so these predictions are made without them.
std::vector<double> sampled_predictions(Context& context, const Dataset& dataset, const Model& model) {
  const Schema& inputs = model.transforms.inputs;
  const size_t rows = dataset.summary().training.sample.size();
  const Reservation memory = context.budget().reserve(
      Predictor::bytes(model, {}) + rows * (inputs.size() + model.outputs()) * sizeof(double), "describing the model");
  const Batch batch =
      batch_of_values(inputs, rows, [&](size_t input) { return sampled_values(dataset, inputs[input]); });
  const Predictions predictions = Predictor(vector_kernels(), model, inputs, {}).predict(batch);
  std::vector<double> values;
  for (size_t row = 0; row < rows; ++row) values.push_back(profiled_prediction(model.target, predictions, row));
  return values;
}

std::optional<ValueProfile> profile_predictions(Context& context, const Dataset& dataset, const Model& model,
                                                const std::vector<double>& tested, const Timeline& timeline) {
  const bool are_classes = profiles_classes(model.target);
  const bool has_words = !model.transforms.sparse.empty();
  // A model fits its training rows more closely than any others, so test rows show better what to expect.
  const bool has_test_rows = tested.size() >= kMinTestPredictions;
  if (has_words && !has_test_rows) return std::nullopt;
  const std::vector<double> values = sampled_predictions(context, dataset, model);
  const Distribution trained = Distribution::of(values, are_classes);
  Distribution expected = has_test_rows ? Distribution::of(tested, are_classes) : trained;
  const std::vector<Column> outputs = Predictor::outputs(model);
  const Column column{outputs.at(model.target.task == Task::kBinary ? 1 : 0).name, ColumnType::kFloat};
  const size_t kept_values = DataProfile::kept_values(1);
  ValueProfile profile = profile_values(column, values, timeline, kept_values, has_words ? trained : expected);
  expected.shrink(kept_values);
  profile.distribution = std::move(expected);
  // Predictions have no unit that could change.
  profile.largest = 0;
  for (const ValueShare& item : are_classes ? profile.distribution.values : std::vector<ValueShare>()) {
    const std::vector<std::string>& labels = model.target.labels;
    profile.texts[item.value] = labels.empty() ? format_number(item.value) : labels.at(static_cast<size_t>(item.value));
  }
  return profile;
}

}  // namespace

std::optional<size_t> event_time_of(const Dataset& dataset, const ModelSpec& model) {
  const Schema& schema = dataset.table().schema();
  const Periods& earlier = model.profile.periods;
  if (!dataset.rule().cuts.time.empty()) return find_column(schema, dataset.rule().cuts.time);
  if (!earlier.column.name.empty() && !earlier.is_key) return find_column(schema, earlier.column.name);
  std::vector<size_t> candidates;
  for (size_t c = 0; c < schema.size(); ++c) {
    if (may_be_event_time(schema[c]) && schema[c].name != dataset.rule().target) candidates.push_back(c);
  }
  return find_event_time(schema, dataset.summary().training, candidates);
}

void profile_rows(Context& context, const Dataset& dataset, const std::vector<double>& test_predictions, Model& model) {
  const Schema& inputs = model.transforms.inputs;
  const auto rows = static_cast<double>(dataset.totals().rows.training());
  const double share = rows / static_cast<double>(model.record.rows);
  // A few new rows say too little about all that a model from an earlier headrace has seen.
  if (model.profile.columns.empty() && share < 0.5) return;

  DataProfile profile{periods_of(dataset, model), std::vector<ValueProfile>(inputs.size())};
  const Timeline timeline(dataset, profile.periods);
  const std::vector<InputFeatures> features = features_by_input(model.transforms);
  context.pool().for_each(inputs.size(), context.pool().size(), [&](size_t input, unsigned) {
    const bool is_amount = !features[input].dense.empty() && !names_a_code(inputs[input].name);
    profile.columns[input] = profile_input(dataset, inputs[input], is_amount, profile.periods, timeline,
                                           DataProfile::kept_values(inputs.size()));
  });
  profile.predictions = profile_predictions(context, dataset, model, test_predictions, timeline);
  if (model.profile.columns.empty()) {
    model.profile = std::move(profile);
  } else {
    model.profile.blend(profile, share);
  }
}

}  // namespace headrace
