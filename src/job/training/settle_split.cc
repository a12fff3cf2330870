// The part of TrainingData that decides which rows are test rows, and what their labels are. Each step splits the
// dataset again only if it has changed the rule.
#include "base/text.h"
#include "job/training/split_cuts.h"
#include "job/training/training_data.h"
#include "migration/table_choices.h"
#include "prep/event_time.h"
#include "prep/identifiers.h"
#include "prep/stand_ins.h"

namespace headrace {
namespace {

constexpr double kMaxLabelsPerInput = 1.2;

/// Returns whether rows repeat because their columns allow few combinations, and not because they were copied. Keeping
/// such rows on one side of the split would hold out whole kinds of row.
bool are_repeats_expected(const Dataset& dataset, double rows, double distinct_rows) {
  constexpr double kFewKindsOfRow = 30;
  // The row hash has 32 bits in the sketch, so it cannot count beyond about four billion.
  if (distinct_rows >= 1e9 || rows < 1.5 * distinct_rows) return false;
  const Schema& schema = dataset.table().schema();
  const SplitRule& rule = dataset.rule();
  const TrainingSummary& training = dataset.summary().training;
  std::vector<size_t> hashed;
  for (size_t c = 0; c < schema.size(); ++c) {
    if (schema[c].name != rule.target && !rule.adjustments.unhashed.contains(schema[c].name)) hashed.push_back(c);
  }
  const bool covers_combinations = likely_combinations(schema, training, hashed) <= 2 * distinct_rows;
  // Columns that depend on each other allow fewer combinations than they seem to. True copies would share their labels.
  const bool labels_differ = training.examples.count() > 1.5 * training.inputs.count();
  return covers_combinations || (rows >= 10 * distinct_rows && (labels_differ || distinct_rows < kFewKindsOfRow));
}

/// Returns the hashes of rows that are far more frequent than the others, such as a row of zeros. Such rows are not
/// copies.
std::vector<uint32_t> common_rows(const Summary& summary) {
  constexpr uint64_t kMinSampledRows = 10;
  const std::vector<ValueCount> sampled = count_values(summary.row_hashes.column(0));
  std::vector<uint32_t> hashes;
  for (const ValueCount& row : sampled) {
    const bool is_far_commoner = row.rows * sampled.size() >= 6 * summary.row_hashes.size();
    if (row.rows >= kMinSampledRows && is_far_commoner) hashes.push_back(static_cast<uint32_t>(row.value));
  }
  return hashes;
}

/// Returns the classes that cannot be split: those with only a row or two, and those that have no training row, unless
/// they make up most of the test rows.
std::set<double> unsplittable_labels(const Summary& summary, uint64_t test_rows) {
  std::set<double> labels;
  for (const auto& [label, tested] : summary.test_labels.labels) {
    const auto trained = summary.training.labels.labels.find(label);
    const bool is_untrained = trained == summary.training.labels.labels.end();
    const bool is_unsplittable = is_untrained ? tested.rows <= std::max<uint64_t>(20, test_rows * 3 / 4)
                                              : tested.rows + trained->second.rows <= 2;
    if (is_unsplittable) labels.insert(label);
  }
  return labels;
}

/// Returns the way of splitting, as TableReport::split_by names it.
const char* split_method(const SplitCuts& cuts, bool are_test_rows_given) {
  if (are_test_rows_given) return "given";
  if (!cuts.key.empty()) return "key";
  return cuts.time.empty() ? "random" : "time";
}

}  // namespace

SplitCuts TrainingData::given_cuts(const std::string& target) const {
  const Schema& schema = input_.table().schema();
  if (const std::string group = group_column(target); !group.empty()) return {.key = group};
  if (!options_.split_key.empty()) {
    return {.key =
                key_column("[--split-key]"_msg, options_.split_key, target, "Name a column such as a customer's id.")};
  }
  if (!options_.split_time.empty()) {
    const Column& time = schema[require_column(schema, options_.split_time, "[--split-time]"_msg)];
    if (kind_of(time.type) != CellKind::kNumber) {
      throw bad_column("[--split-time]"_msg, time, "holds neither times nor numbers",
                       formatted("If it holds dates, pass [--types {}=time]."_msg, printable(time.name)));
    }
    return {.time = time.name, .skips_undated = test_share() > 0};
  }
  if (const std::optional<size_t> rising = find_column(schema, input_.lower_bound_column());
      rising && kind_of(schema[*rising].type) == CellKind::kNumber && schema[*rising].name != target)
    return {.time = schema[*rising].name};
  const std::optional<size_t> query = find_column(schema, "qid");
  const bool has_queries = query && kind_of(schema[*query].type) != CellKind::kSparse && schema[*query].name != target;
  if (has_queries && !options_.split_random && !options_.stratify && !purpose_.has_older_table_choices)
    return {.key = schema[*query].name};
  return {};
}

std::vector<size_t> TrainingData::time_candidates(const std::string& target, bool are_dropped) const {
  const bool is_random = options_.split_random || options_.stratify || purpose_.has_older_table_choices;
  if (!purpose_.has_target || is_random || given_cuts(target) != SplitCuts()) return {};
  const Schema& schema = input_.table().schema();
  std::vector<size_t> columns;
  for (size_t c = 0; c < schema.size(); ++c) {
    const bool is_dropped = std::ranges::count(options_.drop, lower(schema[c].name), lower) > 0;
    if (is_dropped == are_dropped && schema[c].name != target && may_be_event_time(schema[c])) columns.push_back(c);
  }
  return columns;
}

void TrainingData::resplit(const SplitRule& rule) {
  if (rule != dataset_.rule()) dataset_.resplit(rule);
}

void TrainingData::settle_split() {
  const auto has_rows = [&] { return dataset_.totals().rows.training() > 0; };
  if (purpose_.has_older_table_choices && has_rows() && dataset_.rule().cuts.key.empty())
    resplit(migration::with_positions(dataset_));
  if (has_rows()) settle_time();
  if (has_rows() && purpose_.rival != nullptr) test_after_rival();
  if (has_rows() && purpose_.has_target && !purpose_.has_older_table_choices) settle_spellings();
  if (!purpose_.has_older_table_choices) settle_positions();
  if (has_rows() && options_.stratify) settle_strata();
  if (has_rows() && purpose_.has_target && purpose_.start == nullptr) settle_task();
  check_split();
  if (purpose_.has_target && purpose_.start == nullptr && has_classes(task_.task)) warn_of_odd_classes();
  report_split();
}

void TrainingData::settle_time() {
  SplitRule rule = dataset_.rule();
  const Schema& schema = dataset_.table().schema();
  const TrainingSummary& summary = dataset_.summary().training;
  for (size_t c = 0; c < schema.size() && !purpose_.has_older_table_choices; ++c) {
    const bool is_id =
        schema[c].type == ColumnType::kString ? has_unique_values(summary, c) : is_row_identifier(schema, summary, c);
    if (is_id && schema[c].name != rule.target) rule.adjustments.unhashed.insert(schema[c].name);
  }
  if (!rule.cuts.time.empty()) {
    const double share = options_.split_time.empty() ? 0 : test_share();
    add_time_cuts(find_column(schema, rule.cuts.time).value(), share, rule);
    if (share > 0 && std::isinf(rule.cuts.test_from) && purpose_.start != nullptr) {
      // An update's rows may all be of one day.
      rule.cuts = {};
      rule.test_share = share;
    } else if (share > 0 && std::isinf(rule.cuts.test_from)) {
      throw Error(ErrorKind::kData, "bad_split",
                  formatted("[--split-time]: every row has the same {}"_msg, quote(rule.cuts.time)),
                  "Name a column of times that differ.");
    }
  } else if (try_event_time(rule)) {
    return;
  } else {
    rule.test_share = test_share();
  }
  resplit(rule);
}

void TrainingData::add_time_cuts(size_t column, double share, SplitRule& rule) {
  const Column& time = dataset_.table().schema()[column];
  if (time.type == ColumnType::kTime && !purpose_.has_older_table_choices)
    rule.adjustments.undated_from = first_late_stand_in(dataset_.summary().training, column);
  if (std::isfinite(rule.adjustments.undated_from)) resplit(rule);
  rule.cuts = cut_by_time(*executor_, time.name, share);
}

bool TrainingData::try_event_time(SplitRule rule) {
  const Schema& schema = dataset_.table().schema();
  const TrainingSummary& summary = dataset_.summary().training;
  std::optional<size_t> time = find_event_time(schema, summary, time_candidates(rule.target, false));
  if (!time) time = find_event_time(schema, summary, time_candidates(rule.target, true));
  if (!time) return false;
  // Updates that each held out their latest hours, or days of the week, would never learn from those.
  constexpr double kMinSpanOfUpdate = 8 * kSecondsInADay;
  if (purpose_.start != nullptr && summary.columns[*time].max - summary.columns[*time].min < kMinSpanOfUpdate)
    return false;
  add_time_cuts(*time, test_share(), rule);
  if (std::isinf(test_share() > 0 ? rule.cuts.test_from : rule.cuts.validation_from)) return false;
  resplit(rule);
  // If the column has few distinct times, the cut may leave one side nearly empty.
  const RowCounts& rows = dataset_.totals().rows;
  const double share =
      static_cast<double>(rows.of(Side::kTest)) / static_cast<double>(rows.of(Side::kTest) + rows.training());
  report_.is_split_inferred =
      test_share() == 0 || (share >= test_share() / 10 && share <= std::max(0.6, test_share() + 0.1));
  return report_.is_split_inferred;
}

void TrainingData::test_after_rival() {
  constexpr uint64_t kMinTestRows = 200;
  const SplitRule usual = dataset_.rule();
  const double learned_until = purpose_.rival->record.learned_until(usual.cuts.time);
  if (learned_until < usual.cuts.test_from) return;
  SplitRule rule = usual;
  rule.cuts.test_from = INFINITY;
  rule.cuts.validation_from = INFINITY;
  for (const double time :
       dataset_.summary().test_sample.column(find_column(dataset_.table().schema(), usual.cuts.time).value())) {
    if (time > learned_until) rule.cuts.test_from = std::min(rule.cuts.test_from, time);
  }
  if (std::isinf(rule.cuts.test_from)) return;
  resplit(rule);
  if (dataset_.totals().rows.of(Side::kTest) < kMinTestRows) return resplit(usual);
  rule.cuts = cut_by_time(*executor_, usual.cuts.time, 0);
  resplit(rule);
}

void TrainingData::settle_positions() {
  SplitRule rule = dataset_.rule();
  if (!rule.cuts.key.empty() || std::isfinite(rule.cuts.validation_from)) return;
  const RowCounts& rows = dataset_.totals().rows;
  const auto usable = static_cast<double>(rows.total() - rows.of(Side::kSkipped));
  const double distinct = dataset_.summary().distinct_rows.count();
  rule.by_position = rule.test_share > 0 && are_repeats_expected(dataset_, usable, distinct);
  // Equal inputs with different labels are separate events, not copies. Keeping them together would leave validation
  // rows with nothing in common with the others, and training would stop too soon.
  const TrainingSummary& training = dataset_.summary().training;
  rule.validates_by_position =
      rule.by_position || training.examples.count() > kMaxLabelsPerInput * training.inputs.count() ||
      are_repeats_expected(dataset_, static_cast<double>(training.rows), training.inputs.count());
  if (!rule.by_position) rule.adjustments.common_rows = common_rows(dataset_.summary());
  resplit(rule);
}

void TrainingData::settle_strata() {
  SplitRule rule = dataset_.rule();
  if (rule.test_share == 0) return;
  const LabelCounts& labels = dataset_.summary().training.labels;
  if (labels.too_many || dataset_.summary().test_labels.too_many || options_.task == Task::kRegression) {
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("[--stratify] needs classes, and {} has too many values"_msg, quote(rule.target)),
                "Leave out [--stratify]."_msg);
  }
  rule.cuts = cut_by_label(*executor_);
  resplit(rule);
}

void TrainingData::settle_spellings() {
  SplitRule rule = dataset_.rule();
  LabelAliases& aliases = rule.adjustments.label_aliases;
  const LabelColumn labels = target();
  aliases = purpose_.start != nullptr ? match_spellings(labels, purpose_.start->target.classes())
                                      : merge_spellings(labels, options_.classes);
  std::vector<std::string> merged;
  for (const Label& label : aliases.empty() ? std::vector<Label>() : labels.all_labels()) {
    if (aliases.contains(label.key)) merged.push_back(label.text);
  }
  if (!merged.empty()) {
    report_.reinterpreted.push_back({rule.target,
                                     formatted("{} taken as other spellings of labels", quote_list(merged, 4)),
                                     "--classes, with each spelling"});
  }
  resplit(rule);
}

void TrainingData::settle_task() {
  const bool asks_for_classes = options_.classifies || !options_.classes.empty() || options_.positive ||
                                options_.stratify || options_.balance != Balance::kNone || !options_.threshold.empty();
  const auto choose = [&] {
    const LabelCounts& counts = dataset_.summary().training.labels;
    if (options_.task) return TaskChoice{*options_.task};
    if (!dataset_.rule().group.empty()) return TaskChoice{Task::kRanking};
    if (purpose_.settings.loss) return TaskChoice{purpose_.settings.loss->task()};
    const Task by_count =
        counts.too_many || classes_of(target(), options_.classes).size() > 2 ? Task::kMulticlass : Task::kBinary;
    if (!options_.classes.empty()) return TaskChoice{by_count};
    if (purpose_.has_older_table_choices) return TaskChoice{migration::task(target())};
    const bool may_be_classes = !counts.too_many && dataset_.summary().training.columns[target().index].whole;
    return asks_for_classes && may_be_classes ? TaskChoice{by_count} : infer_task(target(), candidates());
  };
  task_ = choose();
  if (!has_classes(task_.task) || purpose_.has_older_table_choices) return;
  if (options_.task != Task::kMulticlass && !options_.classifies) check_for_stray_labels(target(), options_.classes);
  SplitRule rule = dataset_.rule();
  if (!options_.test_where.empty()) return;
  rule.adjustments.unsplit_labels = unsplittable_labels(dataset_.summary(), dataset_.totals().rows.of(Side::kTest));
  if (rule == dataset_.rule()) return;
  dataset_.resplit(rule);
  task_ = choose();
}

void TrainingData::warn_of_odd_classes() const {
  const LabelCounts& tested = dataset_.summary().test_labels;
  if (tested.labels.size() == 1 && tested.labels.begin()->second.rows >= 30)
    context_.warn("one_test_class",
                  "every test row has the same label, so the scores say little. Check how the rows are split.");
  std::vector<Label> labels = target().labels(dataset_.summary().training.labels);
  if (labels.size() < 3 || options_.task || !options_.classes.empty()) return;
  std::ranges::stable_sort(labels, std::greater(), &Label::rows);
  const uint64_t other_rows = dataset_.summary().training.rows - labels[0].rows - labels[1].rows;
  if (other_rows * 100 > labels[1].rows) return;
  const std::vector<std::string> others = texts_of({labels.begin() + 2, labels.end()});
  context_.warn(
      "rare_class",
      formatted("the task is multiclass only because of {} in {}, so `probability` is that of each answer. For a "
                "binary model, pass [--null {}]."_msg,
                quote_list(others), plural(other_rows, "training row"), shell_word(join(others, ","))));
}

void TrainingData::check_split() const {
  const RowCounts& rows = dataset_.totals().rows;
  const SplitRule& rule = dataset_.rule();
  const std::string lacking = std::string("no label") + (rule.weight.empty() ? "" : " or no weight") +
                              (rule.exposure.empty() ? "" : " or no exposure") +
                              (rule.group.empty() ? "" : " or no group") +
                              (rule.cuts.skips_undated ? " or no time" : "");
  const std::string& file = dataset_.table().files().front().name;
  if (rows.total() == 0 && dataset_.marks().excluded_rows() > 0) {
    throw Error(ErrorKind::kData, "no_rows",
                formatted("[--where] leaves none of the {}"_msg, plural(dataset_.marks().excluded_rows(), "row")),
                "Check the condition. [`headrace sql`] shows the values that a column has."_msg);
  }
  if (rows.training() == 0) {
    const auto remedy = [&] {
      if (rows.of(Side::kTest) == 0) return "Check [--target]."_msg;
      return options_.test_where.empty() ? "Pass [--split 0], or add rows."_msg : "Check [--test-where]."_msg;
    };
    throw Error(
        ErrorKind::kData, "no_training_rows",
        formatted("{}, column {}: there are no training rows ({} held out, {} with {})", file, quote(rule.target),
                  format_count(rows.of(Side::kTest)), format_count(dataset_.skipped_rows()), lacking),
        remedy());
  }
  if (dataset_.skipped_rows() > 0)
    context_.warn("skipped_rows", formatted("skipped {} with {}", plural(dataset_.skipped_rows(), "row"),
                                            purpose_.has_target ? formatted("{} in {}", lacking, quote(rule.target))
                                                                : "no weight or no time"));
  if (rows.of(Side::kTest) == 0 && (rule.test_share > 0 || !options_.test_where.empty()))
    context_.warn("no_test_rows", "no row fell into the test set, so there are no scores");
  const double share =
      static_cast<double>(rows.of(Side::kTest)) / static_cast<double>(rows.of(Side::kTest) + rows.training());
  const std::string& column = rule.cuts.key.empty() ? rule.cuts.time : rule.cuts.key;
  const bool follows_rival = purpose_.rival != nullptr && !rule.cuts.time.empty();
  if (!column.empty() && !follows_rival && share > 0 && test_share() > 0 && std::abs(share - test_share()) > 0.15) {
    context_.warn("uneven_split",
                  formatted("{:.0f}% of the rows are test rows, since those that share a {} stay together", 100 * share,
                            quote(column)));
  }
}

void TrainingData::report_split() {
  const SplitRule& rule = dataset_.rule();
  const bool is_given = !options_.test.empty() || !options_.test_where.empty();
  report_.split_by = split_method(rule.cuts, is_given);
  report_.split_column = rule.cuts.key.empty() ? rule.cuts.time : rule.cuts.key;
  report_.is_split_inferred |= !rule.cuts.key.empty() && options_.split_key.empty() && rule.group.empty();
  report_.holds_out_newest = std::isfinite(rule.cuts.test_from) || !input_.lower_bound_column().empty();
  report_.keeps_copies_together = !rule.by_position;
  const Schema& schema = dataset_.table().schema();
  if (std::isfinite(rule.cuts.test_from))
    report_.test_from = spell_number(schema[find_column(schema, rule.cuts.time).value()].type, rule.cuts.test_from);
  if (!purpose_.has_target || rule.test_share == 0 || report_.split_by != "random" || options_.split_random) return;
  std::vector<std::string> parts;
  for (size_t c = 0; c < schema.size(); ++c) {
    const ColumnSummary& summary = dataset_.summary().training.columns[c];
    const std::string name = lower(schema[c].name);
    const bool is_part = name == "year" || name == "month" || name == "day" || name == "timestamp" || name == "date";
    if (is_part && summary.min < summary.max && schema[c].name != rule.target) parts.push_back(schema[c].name);
  }
  const bool names_whole_date = parts.size() == 1 && (lower(parts[0]) == "timestamp" || lower(parts[0]) == "date");
  if (parts.size() < 2 && !names_whole_date) return;
  context_.warn("random_split",
                formatted("the rows seem to be dated by {}, but are split at random, so the scores may be better than "
                          "those on later rows. To test on the latest, pass [--split-time {}]."_msg,
                          quote_list(parts), printable(parts.back())));
}

}  // namespace headrace
