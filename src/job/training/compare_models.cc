#include "job/training/compare_models.h"

#include "base/text.h"
#include "job/training/test_set.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

/// Rows that agree in this many of the most varied inputs are taken to be copies of each other.
constexpr size_t kMaxPairingColumns = 12;
constexpr size_t kMinPeriods = 8;

/// Returns a digest that two readings share only if they get the same values from a column.
Digest reading_of(const ValueConventions& given, const Column& column, const CellRules& rules) {
  const ColumnType type = std::max(column.type, ColumnType::kFloat);
  const NullWordSet words = type == ColumnType::kString ? rules.value_words : 0;
  return digest_of(given.has_nulls, given.nulls, given.decimal, given.thousands, given.date_order, given.date_formats,
                   type, words, rules.list_role, rules.numbers_are_dates, rules.is_format_2, rules.folds_spellings,
                   rules.time_unit, rules.is_local, rules.zone, rules.expected.truth_texts);
}

/// Returns the old model's inputs whose cells are the same in `table`, which was read for the new model.
Schema shared_inputs(const ModelSpec& old_model, const ModelSpec& new_model, const Table& table) {
  RulesByColumn trained_rules = old_model.conventions.rules;
  RulesByColumn old_rules = old_model.input_rules();
  RulesByColumn new_rules = new_model.input_rules();
  Schema shared;
  for (const Column& input : old_model.transforms.inputs) {
    const std::optional<size_t> index = find_column(table.schema(), input.name);
    if (!index) continue;
    const Column& column = table.schema()[*index];
    const bool is_new_input = find_column(new_model.transforms.inputs, column.name).has_value();
    const Digest found =
        reading_of(new_model.conventions, column, is_new_input ? new_rules[column.name] : table.rules(*index));
    if (found == reading_of(old_model.conventions, input, old_rules[input.name]) ||
        (!is_new_input && found == reading_of(old_model.conventions, input, trained_rules[input.name])))
      shared.push_back(input);
  }
  return shared;
}

bool has_same_labels(const Target& old_target, const Target& new_target) {
  const auto is_text = [](const Target& target) { return target.column.type == ColumnType::kString; };
  const auto is_new_class = [&](double key) { return std::ranges::count(new_target.keys, key) > 0; };
  return is_text(old_target) == is_text(new_target) && std::ranges::all_of(old_target.keys, is_new_class) &&
         old_target.exposure == new_target.exposure;
}

/// Huber's threshold follows from a model's training labels, so two of its losses need not be of one kind.
bool have_same_loss(const ModelSpec& old_model, const ModelSpec& new_model) {
  const bool has_threshold = std::string_view(new_model.loss->metric().key) == "huber";
  return old_model.loss->is_same_as(*new_model.loss) &&
         (!has_threshold || old_model.target.scale == new_model.target.scale);
}

Pairing pairing_of(const ModelSpec& old_model, const ModelSpec& new_model, const Table& table, const Schema& shared,
                   bool shares_table) {
  Pairing pairing{.squares_errors =
                      new_model.target.task == Task::kRegression && !have_same_loss(old_model, new_model)};
  const auto has = [&](const std::string& name) { return find_column(shares_table ? table.schema() : shared, name); };
  const std::string& key = new_model.record.split.cuts.key;
  if (const Periods& periods = new_model.profile.periods; !periods.is_key && has(periods.column.name))
    pairing.periods = periods;
  if (has(key)) {
    pairing.columns = {key};
  } else if (new_model.record.inputs_tell_rows_apart) {
    std::multimap<double, std::string> by_repeats;
    for (const ValueProfile& profile : new_model.profile.columns) {
      if (kind_of(profile.column.type) == CellKind::kSparse) return pairing;
      double repeats = std::pow(profile.distribution.missing, 2);
      for (const ValueShare& item : profile.distribution.values)
        repeats += std::pow(item.share * (1 - profile.distribution.missing), 2);
      if (has(profile.column.name)) by_repeats.emplace(repeats, profile.column.name);
    }
    double chance_of_equal_rows = 1;
    for (const auto& [repeats, name] : by_repeats) {
      if (pairing.columns.size() == kMaxPairingColumns) break;
      pairing.columns.push_back(name);
      chance_of_equal_rows *= repeats;
    }
    // Columns that allow few combinations would put most rows into a few parts.
    if (chance_of_equal_rows * 10 * LossParts::kParts > 1) pairing.columns.clear();
  }
  return pairing;
}

ScoredRows score_on_own_reading(Job& job, const Model& old_model, const Model& new_model, const ComparedRows& rows,
                                ScoreRequest score_request) {
  Dataset& dataset = rows.executor.dataset();
  std::optional<RowMarks> marks;
  if (dataset.totals().rows.training() > 0) {
    if (job.workers) {
      throw Error(ErrorKind::kUsage, "cannot_compare",
                  "the two models read the columns in different ways, so a cluster cannot give them the same split"_msg,
                  "Keep the rows to compare on in files of their own."_msg);
    }
    mark_side(dataset, rows.side, marks.emplace(job.context));
  }
  InputRequest request = rows.request;
  request.columns = {.allows_unknown = request.columns.allows_unknown};
  request.test_where.clear();
  if (request.query.sql.empty()) request.read.types.clear();
  ModelSpec spec = old_model;
  spec.weight_column = new_model.weight_column;
  const TestSet test(job, spec, request, RowChoice::kAll, rows.by, marks ? &*marks : nullptr);
  const RowCounts& counts = dataset.totals().rows;
  if (test.dataset.totals().rows.of(Side::kTest) !=
      (score_request.training ? counts.training() : counts.of(Side::kTest))) {
    throw Error(ErrorKind::kData, "cannot_compare",
                "the two models skip different rows, for lack of a label or an exposure",
                "Leave such rows out with [--where]."_msg);
  }
  score_request.training.reset();
  return score_rows(*test.executor, old_model, score_request);
}

Difference difference_between(const ScoredRows& old_rows, const ScoredRows& new_rows, const ScoreScale& scale) {
  const Difference by_row = paired_difference(old_rows.parts, new_rows.parts, scale);
  if (new_rows.parts_by_period.parts_with_rows() < kMinPeriods) return by_row;
  const Difference by_period = paired_difference(old_rows.parts_by_period, new_rows.parts_by_period, scale);
  return by_period.high > by_row.high ? by_period : by_row;
}

}  // namespace

void check_comparable(const ModelSpec& old_model, const ModelSpec& new_model, const std::string& old_name,
                      const std::string& remedy) {
  const Target& old_target = old_model.target;
  const Target& new_target = new_model.target;
  const auto refuse = [&](const std::string& reason) {
    throw Error(ErrorKind::kUsage, "cannot_compare", formatted("the models cannot be compared: {}", reason), remedy);
  };
  if (!old_target.is_supervised() || !new_target.is_supervised()) refuse("that needs a target, and one has none");
  if (lower(old_target.column.name) != lower(new_target.column.name)) {
    refuse(formatted("{} predicts {}, and the new one {}", old_name, quote(old_target.column.name),
                     quote(new_target.column.name)));
  }
  const auto outcome = [](const Target& target) -> std::string {
    if (target.task == Task::kRanking) return "a ranking within " + quote(lower(target.group));
    return has_classes(target.task) ? "classes" : "numbers";
  };
  if (outcome(old_target) != outcome(new_target))
    refuse(formatted("{} gives {}, and the new one {}", old_name, outcome(old_target), outcome(new_target)));
}

ColumnRequest columns_for_comparing(const ModelSpec& old_model, const ModelSpec& new_model) {
  ColumnRequest request{.wanted = old_model.transforms.inputs, .rules = old_model.input_rules()};
  request.rules.merge(new_model.input_rules());
  request.want_if_present(new_model.profile.periods.column);
  if (const std::optional<size_t> key = find_column(new_model.record.schema, new_model.record.split.cuts.key))
    request.want_if_present(new_model.record.schema[*key]);
  return request;
}

ComparedModels compare_models(Job& job, const Model& old_model, const Model& new_model, const ComparedRows& rows) {
  const Table& table = rows.executor.dataset().table();
  const Schema shared = shared_inputs(old_model, new_model, table);
  const bool shares_table =
      shared.size() == old_model.transforms.inputs.size() && has_same_labels(old_model.target, new_model.target);
  const Pairing pairing = pairing_of(old_model, new_model, table, shared, shares_table);
  const ScoreRequest request{
      .training = rows.side == RowChoice::kTrain ? std::optional(TrainingRows::kAll) : std::nullopt,
      .by = rows.by,
      .detects_training_rows = true,
      .pairing = pairing};
  const ScoredRows new_rows = score_rows(rows.executor, new_model, request);
  const ScoredRows old_rows = shares_table ? score_rows(rows.executor, old_model, request)
                                           : score_on_own_reading(job, old_model, new_model, rows, request);

  const LossHandle loss = pairing.squares_errors ? default_loss(Task::kRegression) : new_model.loss;
  const ScoreScale scale = [&](double mean) {
    return new_model.target.task == Task::kRanking ? mean : loss->metric_value(mean);
  };
  Comparison comparison{old_rows.scores, new_rows.scores, loss->metric().key,
                        difference_between(old_rows, new_rows, scale)};
  std::map<std::optional<std::string>, size_t> old_groups;
  for (size_t g = 0; g < old_rows.groups.size(); ++g) old_groups[old_rows.groups[g].value] = g;
  for (size_t g = 0; g < new_rows.groups.size(); ++g) {
    const auto found = old_groups.find(new_rows.groups[g].value);
    if (found == old_groups.end()) continue;
    comparison.groups.push_back(
        {found->first, old_rows.groups[found->second].scores, new_rows.groups[g].scores,
         paired_difference(old_rows.group_parts[found->second], new_rows.group_parts[g], scale)});
  }
  return {std::move(comparison), old_rows.has_training_rows, new_rows.has_training_rows};
}

}  // namespace headrace
