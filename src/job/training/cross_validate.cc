// The part of TrainingData that scores a job over folds. A fold is only another split of the same cached blocks.
#include "base/text.h"
#include "job/training/split_cuts.h"
#include "job/training/training_data.h"
#include "metrics/error_bars.h"
#include "prep/stand_ins.h"
#include "runtime/errors.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

/// Returns the length of --gap, in the units of the column of times.
double gap_length(const std::string& text, const Column& time) {
  if (text.empty()) return 0;
  const std::optional<double> number = parse_as<double>(trim(text));
  const bool has_times = time.type == ColumnType::kTime;
  // Among times, a bare number other than 0 could be seconds or days.
  const std::optional<double> length = has_times && !number ? parse_duration(text) : number;
  if (length && *length >= 0 && std::isfinite(*length) && (!has_times || !number || *number == 0)) return *length;
  throw bad_option(formatted("[--gap]: {} is no distance between two values of {}"_msg, quote(text), quote(time.name)),
                   has_times ? "Give a time with its unit, such as 12h or 7d."
                             : "That column has numbers, so give a number in its units.");
}

}  // namespace

std::vector<Fold> TrainingData::plan_folds() {
  std::vector<Fold> folds;
  for (uint32_t index = 0; index < options_.folds; ++index) folds.push_back({options_.folds, index});
  const std::string name = dataset_.rule().cuts.time;
  if (name.empty()) {
    if (options_.stratify && has_classes(task_.task) && !dataset_.summary().training.labels.too_many)
      stratify_folds(*executor_, folds);
    if (options_.gap.empty()) return folds;
    throw bad_option("[--gap] needs a split by time, and these rows are not split so"_msg,
                     "Pass [--split-time COL], or leave out [--gap]."_msg);
  }
  const Schema& schema = dataset_.table().schema();
  const double gap = gap_length(options_.gap, schema[find_column(schema, name).value()]);
  const std::vector<double> starts = backtest_starts(*executor_, name, options_.folds);
  if (starts.size() < folds.size()) {
    throw Error(ErrorKind::kData, "bad_split",
                formatted("the training rows have too few values of {} for a backtest of {}", quote(name),
                          plural(folds.size(), "fold")),
                "Pass fewer [--folds], or [--split-random]."_msg);
  }
  for (Fold& fold : folds) {
    fold.from = starts[fold.index];
    fold.gap_from = fold.from - gap;
    if (fold.index + 1 < fold.count) fold.until = starts[fold.index + 1];
  }
  return folds;
}

FoldReport TrainingData::score_fold(SplitRule rule, const Fold& fold) {
  rule.fold = fold;
  rule.cuts.validation_from = INFINITY;
  dataset_.resplit(rule);
  const RowCounts rows = dataset_.totals().rows;
  if (rows.training() == 0 || rows.of(Side::kTest) == 0) {
    throw Error(ErrorKind::kData, "bad_split", rows.training() == 0 ? "no row is left to learn from" : "it has no rows",
                options_.gap.empty() ? "Pass fewer [--folds]."_msg : "Pass a shorter [--gap], or fewer [--folds]."_msg);
  }
  FoldReport report{.train_rows = rows.training()};
  if (!rule.cuts.time.empty()) {
    rule.cuts = cut_by_time(*executor_, rule.cuts.time, 0);
    resplit(rule);
    const Schema& schema = dataset_.table().schema();
    report.from = spell_number(schema[find_column(schema, rule.cuts.time).value()].type, fold.from);
  }
  PreparedModel prepared = context_.timed("prepare", [&] { return prepare_model(); });
  TrainResult unshown;
  const TrainedModel trained = train_model(*executor_, {options_, purpose_.settings}, std::move(prepared), unshown);
  report.scores = score_rows(*executor_, *trained.model, {}).scores;
  report.digest = trained.model->digest().hex();
  return report;
}

CrossValidation TrainingData::cross_validate() {
  const SplitRule whole_rule = dataset_.rule();
  const TableReport whole_report = report_;
  CrossValidation result;
  for (const Fold& fold : plan_folds()) {
    try {
      context_.without_warnings([&] { result.folds.push_back(score_fold(whole_rule, fold)); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kData) throw;
      throw Error(error.kind(), error.code(),
                  formatted("fold {} of {}: {}", fold.index + 1, fold.count, error.marked()), "");
    }
    report_ = whole_report;
  }
  dataset_.resplit(whole_rule);
  result.mean = mean_over_folds(result.folds);
  return result;
}

}  // namespace headrace
