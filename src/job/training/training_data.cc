#include "job/training/training_data.h"

#include "base/text.h"
#include "job/training/test_set.h"
#include "runtime/errors.h"
#include "values/parse_values.h"

namespace headrace {
namespace {

InputRequest input_request(const TrainOptions& options, const TrainingPurpose& purpose) {
  using Typing = ColumnRequest::Typing;
  const Model* start = purpose.start;
  const Typing typing = purpose.has_older_table_choices ? Typing::kFormat2 : Typing::kRoles;
  std::optional<bool> are_classes;
  if (options.task) are_classes = has_classes(*options.task);
  if (!options.loss.empty() || !options.exposure.empty() || !options.group.empty()) are_classes = false;
  if (options.classifies || !options.classes.empty()) are_classes = true;
  InputRequest request{.data = options.data,
                       .query = options.query,
                       .test_where = options.test_where,
                       .read = options.read,
                       .columns = {.unused = options.drop,
                                   .typing = typing,
                                   .target = lower(options.target),
                                   .target_has_classes = are_classes},
                       .target = options.target,
                       .held_out = purpose.has_older_table_choices ? std::vector<std::string>() : options.test,
                       .skipped_files = purpose.skipped_files};
  for (const std::string& name :
       {options.target, options.weight, options.split_key, options.split_time, options.exposure, options.group})
    request.columns.consulted.insert(lower(name));
  request.columns.keys = {lower(options.split_key), lower(options.group)};
  if (options.task == Task::kRanking && options.group.empty()) request.columns.keys.insert("qid");
  for (const std::string& label : options.classes) request.columns.value_words[options.target] |= null_word_bit(label);
  const Learner* learner = purpose.settings.learner;
  const bool only_numbers =
      learner != nullptr && learner->model.features == FeatureStyle::kNumbers && !purpose.has_older_table_choices;
  request.columns.only_numbers = only_numbers;
  if (only_numbers) request.columns.consulted.insert("qid");  // It is the split's key by default.
  if (start == nullptr) return request;
  request.model_target = start->target.column.name;
  request.columns.consulted.insert(lower(start->target.group));
  const std::set<std::string> consulted = request.columns.consulted;
  request.read = start->conventions.under(options.read);
  request.columns = labelled_columns(*start);
  request.columns.with_others = true;
  request.columns.only_numbers = only_numbers;
  request.columns.typing = typing;
  request.columns.consulted = consulted;
  std::ranges::copy_if(options.drop, std::back_inserter(request.columns.unused),
                       [&](const std::string& name) { return !find_column(request.columns.wanted.value(), name); });
  for (const auto& [name, type] : options.read.types) {
    if (!is_pattern(name)) request.columns.want_if_present({name, parse_type(type).value()});
  }
  if (!options.query.sql.empty()) request.read.types.insert(start->query.types.begin(), start->query.types.end());
  return request;
}

/// Returns the column that an option names. An update takes it from the model, and throws if the option names another.
std::string kept_column(const char* option, const std::string& given, const Model* start,
                        std::string Target::* member) {
  if (start == nullptr) return given;
  const std::string& kept = start->target.*member;
  if (given.empty() || lower(given) == lower(kept)) return kept;
  throw bad_option(
      formatted("[--init] keeps the model's {}, which is {}"_msg, option, kept.empty() ? "none" : quote(kept)),
      formatted("Leave out {}.", option));
}

}  // namespace

uint64_t usual_job_bytes(const Learner* learner) {
  const UsualCosts costs = learner != nullptr ? learner->costs : UsualCosts();
  return kOrdinaryJobBytes + costs.extra_bytes;
}

void check_split_options(const TrainOptions& options) {
  struct Choice {
    const char* option;
    bool is_given;
  };
  const auto at_most_one = [](const std::vector<Choice>& choices, const char* clash) {
    std::vector<std::string> given;
    for (const auto& [name, is_given] : choices) {
      if (is_given) given.emplace_back(name);
    }
    if (given.size() > 1)
      throw Error(ErrorKind::kUsage, "bad_option", formatted("{} and {} {}", given[0], given[1], clash),
                  "Give one of them.");
  };
  const bool asks_for_share = options.split ? *options.split > 0 : options.stratify;
  at_most_one({{"[--test]"_msg, !options.test.empty()},
               {"[--test-where]"_msg, !options.test_where.empty()},
               {options.split ? "[--split]"_msg : "[--stratify]"_msg, asks_for_share}},
              "both choose the test rows");
  at_most_one(
      {{"[--split-key]"_msg, !options.split_key.empty()},
       {"[--split-time]"_msg, !options.split_time.empty()},
       {options.stratify ? "[--stratify]"_msg : "[--split-random]"_msg, options.stratify || options.split_random}},
      "would split the rows in different ways");
  if (!options.gap.empty() && options.folds == 0)
    throw bad_option("[--gap] is for the folds of a backtest"_msg, "Pass [--folds 5] too, or leave it out."_msg);
  if (options.group.empty() && options.task != Task::kRanking) return;
  if (options.classifies || options.task.value_or(Task::kRanking) != Task::kRanking)
    throw bad_option("[--group] is for a ranking"_msg,
                     "Pass [--task ranking], or use [--split-key] to keep rows on one side."_msg);
  const bool has_other_key =
      !options.split_key.empty() && lower(options.split_key) != lower(options.group.empty() ? "qid" : options.group);
  for (const auto& [name, is_given] :
       {Choice{"[--split-key]"_msg, has_other_key}, Choice{"[--split-time]"_msg, !options.split_time.empty()},
        Choice{"[--split-random]"_msg, options.split_random}, Choice{"[--stratify]"_msg, options.stratify}}) {
    if (!is_given) continue;
    throw bad_option(formatted("{} could part the rows of a group, and a ranking is split by its groups", name),
                     "Leave it out. To choose the test rows, pass [--test-where] or [--test]."_msg);
  }
}

Error bad_column(const char* option, const Column& column, const char* problem, const std::string& remedy) {
  return {ErrorKind::kUsage, "bad_option", formatted("{}: {} {}", option, quote(column.name), problem), remedy};
}

TrainingData::TrainingData(Job& job, const TrainOptions& options, const TrainingPurpose& purpose)
    : context_(job.context),
      options_(options),
      purpose_(purpose),
      input_(job, input_request(options, purpose)),
      executor_(open_rows(job)),
      dataset_(executor_->dataset()) {
  input_.table().remember(job.store);
  if (purpose.has_target && purpose.start == nullptr) check_labels_are_kept();
  settle_split();
  if (purpose.has_target) check_query();
  if (purpose.start != nullptr) check_update_options();
}

InputRequest TrainingData::request() const { return input_request(options_, purpose_); }

double TrainingData::test_share() const {
  return options_.split.value_or(options_.test.empty() && options_.test_where.empty() ? 0.2 : 0);
}

LabelColumn TrainingData::target() const {
  return {input_.table(), find_column(input_.table().schema(), dataset_.rule().target).value(), dataset_.summary()};
}

std::vector<size_t> TrainingData::candidates() const {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  const std::optional<size_t> target = find_column(schema, dataset_.rule().target);
  // The split's key is no feature, since no test row has a key that training saw.
  std::set<std::optional<size_t>> excluded{target, find_column(schema, dataset_.rule().weight),
                                           find_column(schema, dataset_.rule().cuts.key),
                                           find_column(schema, dataset_.rule().exposure)};
  const bool ignores_labels = !purpose_.has_target && purpose_.settings.learner != nullptr;
  if (ignores_labels && table.has_implied_roles()) excluded.insert(find_column(schema, "label"));
  for (const std::string& name : options_.drop) {
    if (target && find_column(schema, name) == target) {
      throw Error(ErrorKind::kUsage, "bad_option", formatted("[--drop]: {} is the target"_msg, quote(name)),
                  "The target is never a feature, so it needs no dropping.");
    }
    excluded.insert(find_column(schema, name));
  }
  std::vector<size_t> columns;
  for (size_t c = 0; c < schema.size(); ++c) {
    if (!excluded.contains(c) && table.is_feature(c)) columns.push_back(c);
  }
  return columns;
}

void TrainingData::check_query() {
  using TestRows = sql::LeakCheck::TestRows;
  const SplitRule& rule = dataset_.rule();
  const bool tests_latest = std::isfinite(rule.cuts.test_from) || !input_.lower_bound_column().empty();
  const TestRows test_rows = [&] {
    if (dataset_.totals().rows.of(Side::kTest) == 0) return TestRows::kNone;
    if (tests_latest) return TestRows::kLatest;
    return options_.test_where.empty() ? TestRows::kScattered : TestRows::kByCondition;
  }();
  input_.check_query_for_leaks(context_,
                               {lower(rule.target),
                                {},
                                lower(rule.cuts.time),
                                lower(rule.cuts.key),
                                test_rows,
                                options_.allow_leak || purpose_.has_older_table_choices},
                               options_.drop);
}

std::unique_ptr<Executor> TrainingData::open_rows(Job& job) {
  context_.budget().expect(usual_job_bytes(purpose_.settings.learner));
  return job.open_rows(input_.table(), first_rule(), input_.marks());
}

SplitRule TrainingData::first_rule() const {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  const Model* start = purpose_.start;
  const std::string named = start != nullptr ? start->target.column.name : options_.target;
  if (start != nullptr && !options_.target.empty() && lower(options_.target) != lower(named))
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("[--init]: that model predicts {}, not {}"_msg, quote(named), quote(options_.target)),
                "Leave out [--target]."_msg);
  if (purpose_.has_target && named.empty() && !table.has_implied_roles()) {
    throw Error(ErrorKind::kUsage, "missing_option", "[--target] is needed: it names the column to predict"_msg,
                formatted("The columns are {}.", quote_list(column_names(schema), 20)));
  }
  const Column target = purpose_.has_target
                            ? schema[require_column(schema, named.empty() ? "label" : named, "[--target]"_msg)]
                            : Column();
  if (kind_of(target.type) == CellKind::kSparse)
    throw bad_column("[--target]"_msg, target, "has several values in each row", "Name a column of numbers or labels.");
  // A split by time needs a summary of all rows to find its cut, so the first rule holds none out.
  const bool may_split_by_time = !options_.split_time.empty() || !time_candidates(target.name, false).empty() ||
                                 !time_candidates(target.name, true).empty();
  SplitRule rule{
      .target = target.name, .test_share = may_split_by_time ? 0 : test_share(), .cuts = given_cuts(target.name)};
  for (size_t c = 0; c < schema.size() && !purpose_.has_older_table_choices; ++c) {
    if (!table.is_feature(c) && schema[c].name != rule.cuts.key) rule.adjustments.unhashed.insert(schema[c].name);
  }
  std::string implied_weight;
  if (start != nullptr) {
    implied_weight = start->weight_column;
  } else if (table.has_implied_roles()) {
    implied_weight = "weight";
  }
  const bool lacks_weights =
      start != nullptr && options_.weight.empty() && !implied_weight.empty() && !find_column(schema, implied_weight);
  if (lacks_weights && !table.has_implied_roles() && !takes_full_step(options_)) {
    throw Error(ErrorKind::kData, "missing_column",
                formatted("{} has no column {}, which weighs the model's rows", table.files().front().name,
                          quote(implied_weight)),
                "Add it, or name another with [--weight]. To go on without weights, pass [--full-step]."_msg);
  }
  if (!options_.weight.empty() || find_column(schema, implied_weight)) {
    const Column& weight =
        schema[require_column(schema, options_.weight.empty() ? implied_weight : options_.weight, "[--weight]"_msg)];
    if (weight.type > ColumnType::kFloat || weight.name == target.name) {
      throw bad_column("[--weight]"_msg, weight,
                       weight.name == target.name ? "is the target" : "is not a column of numbers",
                       "Name a column that holds each row's weight.");
    }
    rule.weight = weight.name;
  }
  add_exposure(rule);
  rule.group = group_column(target.name);
  return rule;
}

void TrainingData::add_exposure(SplitRule& rule) const {
  const std::string named = kept_column("[--exposure]"_msg, options_.exposure, purpose_.start, &Target::exposure);
  if (named.empty()) return;
  const Schema& schema = input_.table().schema();
  const Column& column = schema[require_column(schema, named, "[--exposure]"_msg)];
  if (column.type > ColumnType::kFloat || column.name == rule.target) {
    throw bad_column("[--exposure]"_msg, column,
                     column.name == rule.target ? "is the target" : "is not a column of numbers",
                     "Name a column such as the years that each policy was in force.");
  }
  rule.exposure = column.name;
  rule.exposure_power = 2 - purpose_.settings.loss->variance_power().value();
}

std::string TrainingData::key_column(const char* option, const std::string& name, const std::string& target,
                                     const char* remedy) const {
  const Schema& schema = input_.table().schema();
  const Column& column = schema[require_column(schema, name, option)];
  if (column.name == target) throw bad_column(option, column, "is the target", remedy);
  if (kind_of(column.type) == CellKind::kSparse)
    throw bad_column(option, column, "has several values in each row", remedy);
  return column.name;
}

std::string TrainingData::group_column(const std::string& target) const {
  const Schema& schema = input_.table().schema();
  std::string named = kept_column("[--group]"_msg, options_.group, purpose_.start, &Target::group);
  if (named.empty() && options_.task == Task::kRanking && purpose_.start == nullptr) {
    named = "qid";
    if (!find_column(schema, named)) {
      throw Error(
          ErrorKind::kUsage, "missing_option",
          "[--task ranking] needs [--group]: it names the column whose rows are ranked together, such as a query's id"_msg,
          formatted("The columns are {}.", quote_list(column_names(schema), 20)));
    }
  }
  if (named.empty()) return named;
  return key_column("[--group]"_msg, named, target, "Name a column such as a query's id.");
}

void TrainingData::check_labels_are_kept() const {
  const FileTable& table = input_.table();
  const size_t target = find_column(table.schema(), dataset_.rule().target).value();
  const Column& column = table.schema()[target];
  const std::string name = printable(column.name);
  if (table.rules(target).words_are_missing) {
    throw Error(ErrorKind::kData, "words_in_target",
                formatted("the target {} has words among its numbers", quote(name)),
                formatted("If they mean that there is no label, pass them to [--null]. If they and the numbers are "
                          "classes, pass [--task multiclass]. To find the first, pass [--types {}=float]."_msg,
                          name));
  }
  if (column.type != ColumnType::kString || options_.read.nulls) return;
  const ValueNames& labels = dataset_.summary().names[target];
  std::string word;
  bool are_yes_or_no = true;
  for (size_t i = 0; i < labels.size(); ++i) {
    const NullWordSet bit = null_word_bit(labels.text(i));
    if ((bit & kLabelLikeNullWords & ~table.rules(target).value_words) != 0) word = labels.text(i);
    are_yes_or_no &= bit != 0 || parse_boolean(labels.text(i), true).has_value();
  }
  const std::optional<std::string> queried = input_.file_with_label_like_nulls(column.name);
  if (are_yes_or_no || (word.empty() && !queried)) return;
  if (word.empty()) word = "NA";
  throw Error(ErrorKind::kData, "ambiguous_label",
              formatted("{}, column {}: {} could be a class, or mean that a row has no label",
                        queried.value_or(table.files().front().name), quote(name), quote(word)),
              formatted("If it is a class, pass {}. If not, pass [--null {}]."_msg,
                        queried ? "[--null '']"_msg : formatted("[--classes {}]"_msg, word), word));
}

void TrainingData::list_bad_rows(BadRowsFile& file) const {
  input_.list_bad_rows(file);
  file.append_from(input_.table(), dataset_.partitions_with_bad_rows());
}

}  // namespace headrace
