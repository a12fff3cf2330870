#include "engine/training_data.h"

#include "base/text.h"
#include "engine/test_set.h"
#include "exec/split_cuts.h"
#include "io/text/parse_values.h"

namespace headrace {
namespace {

/// With rows that repeat this often on average, keeping duplicates together would hold out whole kinds of row.
constexpr double kMostRepeats = 10;
constexpr double kMostLabelsPerInput = 1.2;

double test_share(const TrainOptions& options) {
  return options.split.value_or(options.test.empty() && options.test_where.empty() ? 0.2 : 0);
}

InputRequest input_request(const TrainOptions& options, const Model* start) {
  InputRequest request{
      options.data,      options.query,  options.test_where,         options.read, {.unused = options.drop},
      TableUse::kCached, options.target, !options.split_time.empty()};
  for (const std::string& name : {options.target, options.weight, options.split_key, options.split_time})
    request.columns.consulted.insert(lower(name));
  for (const std::string& label : options.classes) request.columns.value_words[options.target] |= null_word_bit(label);
  if (start == nullptr) return request;
  request.model_target = start->target.column.name;
  const std::set<std::string> consulted = request.columns.consulted;
  request.read = start->conventions.under(options.read);
  request.columns = labelled_columns(*start);
  request.columns.with_others = true;
  request.columns.consulted = consulted;
  std::ranges::copy_if(options.drop, std::back_inserter(request.columns.unused),
                       [&](const std::string& name) { return !find_column(request.columns.wanted.value(), name); });
  for (const auto& [name, type] : options.read.types) request.columns.want_if_present({name, parse_type(type).value()});
  if (!options.query.sql.empty()) request.read.types.insert(start->query.types.begin(), start->query.types.end());
  return request;
}

Error bad_column(const char* option, const Column& column, const char* problem, const std::string& remedy) {
  return {ErrorKind::kUsage, "bad_option", formatted("{}: {} {}", option, quote(column.name), problem), remedy};
}

}  // namespace

uint64_t usual_job_bytes(ModelKind kind, uint64_t rows) {
  if (kind == ModelKind::kTrees) return kOrdinaryJobBytes + 160 * kMiB + 64 * rows;
  return kOrdinaryJobBytes + (kind == ModelKind::kMlp ? 128 * kMiB : 0);
}

void check_split_options(const TrainOptions& options) {
  const auto at_most_one = [](const std::vector<std::pair<const char*, bool>>& choices, const char* clash) {
    std::vector<std::string> given;
    for (const auto& [name, is_given] : choices) {
      if (is_given) given.emplace_back(name);
    }
    if (given.size() > 1)
      throw Error(ErrorKind::kUsage, "bad_option", formatted("{} and {} {}", given[0], given[1], clash),
                  "Give one of them.");
  };
  at_most_one({{"--test", !options.test.empty()},
               {"--test-where", !options.test_where.empty()},
               {options.split ? "--split" : "--stratify", options.split.value_or(options.stratify ? 1 : 0) > 0}},
              "both choose the test rows");
  at_most_one({{"--split-key", !options.split_key.empty()},
               {"--split-time", !options.split_time.empty()},
               {"--stratify", options.stratify}},
              "would split the rows in different ways");
}

TrainingData::TrainingData(Job& job, const TrainOptions& options, bool has_target, const Model* start, ModelKind kind)
    : context_(job.context),
      options_(options),
      has_target_(has_target),
      start_(start),
      input_(job, input_request(options, start)),
      dataset_(open_dataset(job, kind)) {
  input_.table().remember(job.store);
  if (has_target_ && start_ == nullptr) check_labels_are_kept();
  if (dataset_.totals().rows.training() > 0) {
    settle_positions();
    settle_cuts();
  }
  check_split();
  warn_of_dated_rows();
}

Dataset TrainingData::open_dataset(Job& job, ModelKind kind) {
  uint64_t rows = 0;
  for (const TableFile& file : input_.table().files()) rows += job.workers ? 0 : file.likely_rows;
  context_.budget().expect(usual_job_bytes(kind, static_cast<uint64_t>(static_cast<double>(rows) * options_.sample)));
  return {job.context, job.store, input_.table(), first_rule(), &input_.marks()};
}

SplitRule TrainingData::first_rule() const {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  const std::string named = start_ != nullptr ? start_->target.column.name : options_.target;
  if (start_ != nullptr && !options_.target.empty() && lower(options_.target) != lower(named))
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("--init: that model predicts {}, not {}", quote(named), quote(options_.target)),
                "Leave out --target.");
  if (has_target_ && named.empty() && !table.has_implied_roles()) {
    throw Error(ErrorKind::kUsage, "missing_option", "--target is needed: it names the column to predict",
                formatted("The columns are {}.", quote_list(column_names(schema), 20)));
  }
  const Column target =
      has_target_ ? schema[require_column(schema, named.empty() ? "label" : named, "--target")] : Column();
  if (kind_of(target.type) == CellKind::kSparse)
    throw bad_column("--target", target, "has several values in each row", "Name a column of numbers or labels.");
  SplitRule rule{.target = target.name, .test_share = options_.split_time.empty() ? test_share(options_) : 0};
  const std::string implied_weight = start_ != nullptr           ? start_->weight_column
                                     : table.has_implied_roles() ? "weight"
                                                                 : "";
  if (!options_.weight.empty() || find_column(schema, implied_weight)) {
    const Column& weight =
        schema[require_column(schema, options_.weight.empty() ? implied_weight : options_.weight, "--weight")];
    if (weight.type > ColumnType::kFloat || weight.name == target.name) {
      throw bad_column("--weight", weight, weight.name == target.name ? "is the target" : "is not a column of numbers",
                       "Name a column that holds each row's weight.");
    }
    rule.weight = weight.name;
  }
  if (!options_.split_key.empty()) {
    const Column& key = schema[require_column(schema, options_.split_key, "--split-key")];
    if (kind_of(key.type) == CellKind::kSparse || key.name == target.name) {
      throw bad_column("--split-key", key, key.name == target.name ? "is the target" : "has several values in each row",
                       "Name a column such as a customer's id.");
    }
    rule.cuts.key = key.name;
  } else if (!options_.split_time.empty()) {
    const Column& time = schema[require_column(schema, options_.split_time, "--split-time")];
    if (kind_of(time.type) != CellKind::kNumber) {
      throw bad_column("--split-time", time, "holds neither times nor numbers",
                       formatted("If it holds dates, pass --types {}=time.", printable(time.name)));
    }
    rule.cuts = {.time = time.name, .skips_undated = test_share(options_) > 0};
  } else if (const std::optional<size_t> rising = find_column(schema, input_.rising_column());
             rising && kind_of(schema[*rising].type) == CellKind::kNumber && schema[*rising].name != target.name) {
    rule.cuts.time = schema[*rising].name;
  }
  return rule;
}

void TrainingData::check_labels_are_kept() const {
  const FileTable& table = input_.table();
  const size_t target = find_column(table.schema(), dataset_.rule().target).value();
  const Column& column = table.schema()[target];
  const std::string name = printable(column.name);
  if (table.rules(target).words_are_missing) {
    throw Error(
        ErrorKind::kData, "words_in_target", formatted("the target {} has words among its numbers", quote(name)),
        formatted("If they mean that there is no label, pass them to --null. To find the first, pass --types {}=float.",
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
              formatted("If it is a class, pass {}. If not, pass --null {}.",
                        queried ? "--null ''" : "--classes " + word, word));
}

void TrainingData::settle_positions() {
  SplitRule rule = dataset_.rule();
  if (!rule.cuts.key.empty()) return;
  const RowCounts& rows = dataset_.totals().rows;
  const auto usable = static_cast<double>(rows.total() - rows.of(Side::kSkipped));
  // The row hash has 32 bits in the sketch, so it cannot count beyond about four billion.
  const double distinct = dataset_.summary().distinct_rows.count();
  rule.by_position = distinct < 1e9 && usable >= kMostRepeats * distinct;
  // Equal inputs with different labels are separate events, not copies. Keeping them together would leave validation
  // rows with nothing in common with the others, and training would stop too soon.
  const TrainingSummary& training = dataset_.summary().training;
  rule.validates_by_position =
      rule.by_position || training.examples.count() > kMostLabelsPerInput * training.inputs.count();
  if (!rule.validates_by_position) return;
  dataset_.resplit(rule);
  if (rule.by_position && rule.test_share > 0) {
    context_.warn("split_by_position",
                  formatted("apart from its label, the average row occurs {} times, so rows are split by position, and "
                            "copies of a row fall on both sides",
                            format_count(std::llround(usable / distinct))));
  }
}

void TrainingData::settle_cuts() {
  SplitRule rule = dataset_.rule();
  if (!rule.cuts.time.empty()) {
    const double share = options_.split_time.empty() ? 0 : test_share(options_);
    rule.cuts = cut_by_time(context_, dataset_, share);
    if (share > 0 && std::isinf(rule.cuts.test_from)) {
      throw Error(ErrorKind::kData, "bad_split",
                  formatted("--split-time: every row has the same {}", quote(rule.cuts.time)),
                  "Name a column of times that differ.");
    }
  } else if (options_.stratify && rule.test_share > 0) {
    const LabelCounts& labels = dataset_.summary().training.labels;
    if (labels.too_many || dataset_.summary().test_labels.too_many || options_.task == Task::kRegression) {
      throw Error(ErrorKind::kUsage, "bad_option",
                  formatted("--stratify needs classes, and {} has too many values", quote(rule.target)),
                  "Leave out --stratify.");
    }
    rule.cuts = cut_by_label(context_, dataset_);
  }
  if (rule.cuts != dataset_.rule().cuts) dataset_.resplit(rule);
}

void TrainingData::check_split() const {
  const RowCounts& rows = dataset_.totals().rows;
  const SplitRule& rule = dataset_.rule();
  const std::string lacking = std::string("no label") + (rule.weight.empty() ? "" : " or no weight") +
                              (rule.cuts.skips_undated ? " or no time" : "");
  const std::string& file = dataset_.table().files().front().name;
  if (rows.total() == 0 && dataset_.marks().excluded_rows() > 0) {
    throw Error(ErrorKind::kData, "no_rows",
                formatted("--where leaves none of the {}", plural(dataset_.marks().excluded_rows(), "row")),
                "Check the condition. `headrace sql` shows the values that a column has.");
  }
  if (rows.training() == 0) {
    throw Error(
        ErrorKind::kData, "no_training_rows",
        formatted("{}, column {}: there are no training rows ({} held out, {} with {})", file, quote(rule.target),
                  format_count(rows.of(Side::kTest)), format_count(dataset_.skipped_rows()), lacking),
        rows.of(Side::kTest) == 0     ? "Check --target."
        : options_.test_where.empty() ? "Pass --split 0, or add rows."
                                      : "Check --test-where.");
  }
  if (dataset_.skipped_rows() > 0)
    context_.warn("skipped_rows",
                  formatted("skipped {} with {}", plural(dataset_.skipped_rows(), "row"),
                            has_target_ ? formatted("{} in {}", lacking, quote(rule.target)) : "no weight or no time"));
  if (rows.of(Side::kTest) == 0 && (rule.test_share > 0 || !options_.test_where.empty()))
    context_.warn("no_test_rows", "no row fell into the test set, so there are no scores");
  const double share =
      static_cast<double>(rows.of(Side::kTest)) / static_cast<double>(rows.of(Side::kTest) + rows.training());
  const std::string& column = rule.cuts.key.empty() ? rule.cuts.time : rule.cuts.key;
  if (!column.empty() && share > 0 && test_share(options_) > 0 && std::abs(share - test_share(options_)) > 0.15) {
    context_.warn("uneven_split",
                  formatted("{:.0f}% of the rows are test rows, since those that share a {} stay together", 100 * share,
                            quote(column)));
  }
}

void TrainingData::warn_of_dated_rows() const {
  if (!has_target_ || dataset_.rule().test_share == 0 || !options_.split_key.empty()) return;
  const Schema& schema = dataset_.table().schema();
  std::string dated;
  std::set<std::string> parts;
  for (size_t c = 0; c < schema.size(); ++c) {
    const ColumnSummary& summary = dataset_.summary().training.columns[c];
    if (summary.min >= summary.max || schema[c].name == dataset_.rule().target) continue;
    const std::string name = lower(schema[c].name);
    if (schema[c].type == ColumnType::kTime || name == "timestamp" || name == "date") dated = schema[c].name;
    if (name == "year" || name == "month" || name == "day") parts.insert(schema[c].name);
  }
  if (dated.empty() && parts.size() < 2) return;
  context_.warn("random_split",
                formatted("the rows are dated by {}, but split at random, so the scores may be better than those on "
                          "later rows. To test on the latest, pass --split-time {}.",
                          dated.empty() ? quote_list(std::vector(parts.begin(), parts.end())) : quote(dated),
                          printable(dated.empty() ? *parts.rbegin() : dated)));
}

void TrainingData::list_bad_rows(BadRowsFile& file) const {
  input_.list_bad_rows(file);
  file.append_from(input_.table(), dataset_.partitions_with_bad_rows());
}

}  // namespace headrace
