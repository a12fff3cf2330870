#include "job/training/gate.h"

#include "base/text.h"
#include "metrics/paired_losses.h"
#include "model/drift.h"
#include "runtime/errors.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

bool are_one_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return !first.empty() && (first == second || std::filesystem::equivalent(first, second, ignored));
}

LoadedModel load_if_present(Job& job, const std::string& location) {
  try {
    return load_model(job, location);
  } catch (const Error& error) {
    if (error.code() != "missing_file") throw;
    return {};
  }
}

/// Returns a metric as a loss with its error bar, or nothing if the scores lack either.
std::optional<std::pair<double, double>> loss_in(const Scores& scores, const std::string& metric) {
  const double value = scores.metric(metric);
  if (std::isnan(value) || !scores.error_bars.contains(metric)) return std::nullopt;
  return std::pair(metric == "ndcg" ? 1 - value : value, scores.error_bars.at(metric));
}

/// Whether many test rows are from a time that only the old model has learned from.
bool knows_test_period(const Model& old_model, const Model& new_model, const Dataset& dataset) {
  const std::string& name = new_model.profile.periods.column.name;
  const std::optional<size_t> column = find_column(dataset.table().schema(), name);
  const double old_end = old_model.record.learned_until(name);
  const double new_end = new_model.record.learned_until(name);
  if (!column || !std::isfinite(new_end)) return false;
  const std::vector<double> times = dataset.summary().test_sample.column(*column);
  return 10 * std::ranges::count_if(times, [&](double time) { return time > new_end && time <= old_end; }) >
         std::ssize(times);
}

/// A model that has learned the test rows has an unfair lead on them. If it wins, the scores in its record must win
/// too.
void compare_with_record(const TrainingRecord& record, const std::string& name, Comparison& comparison) {
  comparison.old_scores = record.scores();
  const auto old_loss = loss_in(comparison.old_scores, comparison.measure);
  const auto new_loss = loss_in(comparison.new_scores, comparison.measure);
  if (!old_loss || !new_loss) {
    throw Error(
        ErrorKind::kData, "cannot_compare",
        formatted("[--replace-if-better]: {} was trained on the test rows, and has no scores of its own"_msg, name),
        "Pass [--test] with rows that neither model has seen."_msg);
  }
  comparison.difference =
      difference_of(old_loss->first, new_loss->first, std::hypot(old_loss->second, new_loss->second));
  comparison.is_paired = false;
}

/// Whether a model that was better than a constant is far worse than one on the new rows, as when their labels are
/// inverted, shuffled, or not filled in yet.
bool contradict(Executor& executor, const Model& model) {
  constexpr uint64_t kEnoughRows = 2000;
  if (!model.target.is_supervised() || model.target.task == Task::kRanking) return false;
  const TrainingRecord& record = model.record;
  for (size_t i = 0; i < record.metrics.size(); ++i) {
    if (record.metrics[i].first == model.loss->metric().key && record.metrics[i].second >= record.baseline[i].second)
      return false;
  }
  const bool has_enough = executor.dataset().totals().rows.of(Side::kValidation) >= kEnoughRows;
  return score_rows(executor, model, {.training = has_enough ? TrainingRows::kValidation : TrainingRows::kAll})
      .loses_to_constant;
}

}  // namespace

Gate::Gate(Job& job, const TrainOptions& options)
    : job_(job), options_(options), updates_in_place_(are_one_file(options.init, options.output)) {
  if (options.full_step && options.init.empty())
    throw bad_option("[--full-step] is for an update"_msg, "Pass [--init MODEL], or leave it out."_msg);
  if (options.replace_if_better && options.output.empty()) {
    throw Error(ErrorKind::kUsage, "missing_option", "[--replace-if-better] needs the file of the model to replace"_msg,
                "Pass [--output]."_msg);
  }
  if (!options.init.empty()) start_ = load_model(job, options.init);
  if (options.replace_if_better && !updates_in_place_) {
    check_model_name(options.output);
    present_ = load_if_present(job, options.output);
  }
  if (start_.model || options.replace_if_better) replacement_.emplace();
}

void Gate::check(const ModelSpec& spec, uint64_t test_rows) const {
  if (!options_.replace_if_better) return;
  if (!spec.target.is_supervised())
    throw bad_option("[--replace-if-better] needs a model with a target"_msg, "Leave it out.");
  if (test_rows == 0) {
    throw bad_option("[--replace-if-better] compares on the test rows, and there are none"_msg,
                     "Hold some out. To train the saved model on all rows, pass [--refit]."_msg);
  }
  if (!present_.model) return;
  check_comparable(*present_.model, spec, display_name(options_.output),
                   "Give [-o] another name or, to replace that model, leave out [--replace-if-better]."_msg);
}

void Gate::judge(const Model& model, const ComparedRows& rows) {
  const bool has_test_rows = rows.executor.dataset().totals().rows.of(Side::kTest) > 0;
  if (!model.target.is_supervised() || !has_test_rows) return;
  if (start_.model && loses_to(start_.model, model, rows)) return;
  if (present_.model) loses_to(present_.model, model, rows);
}

bool Gate::loses_to(const ModelHandle& rival, const Model& model, const ComparedRows& rows) {
  ComparedModels compared = compare_models(job_, *rival, model, rows);
  const bool favours_rival =
      (compared.old_saw_rows && !compared.new_saw_rows) || knows_test_period(*rival, model, rows.executor.dataset());
  // An update has seen whatever its start has.
  if (rival != start_.model && favours_rival && compared.comparison.difference.verdict == Verdict::kWorse)
    compare_with_record(rival->record, display_name(options_.output), compared.comparison);
  const bool is_worse = compared.comparison.difference.verdict == Verdict::kWorse;
  replacement_ = {.replaced = !is_worse,
                  .is_refused = is_worse && options_.replace_if_better,
                  .comparison = std::move(compared.comparison)};
  if (is_worse) kept_ = present_.model ? present_.model : rival;
  return is_worse;
}

void Gate::keep_start(const char* code, const std::string& reason) {
  replacement_ = {.replaced = false, .reason = reason};
  kept_ = present_.model ? present_.model : start_.model;
  job_.context.warn(
      code,
      formatted("the model stays as it is, since {}. To learn from the rows anyway, pass [--full-step]."_msg, reason));
}

bool Gate::finds_new_rows(const TrainingData& data) {
  if (!start_.model || takes_full_step(options_) || data.has_new_rows()) return true;
  keep_start("rows_seen_before", "it has been trained on these rows before");
  return false;
}

bool Gate::trusts_rows(Executor& executor) {
  if (!start_.model) return true;
  const Model& start = *start_.model;
  const Dataset& dataset = executor.dataset();
  const Drift drift = find_drift(start.profile, {dataset.table().schema(), dataset.summary().training.sample});
  warn_of_drift(job_.context, drift, "the new rows");
  if (takes_full_step(options_)) return true;

  const auto garbled = std::ranges::find(drift.columns, true, &ColumnDrift::is_garbled);
  if (garbled != drift.columns.end()) {
    keep_start("broken_rows", formatted("the column {} looks broken", quote(garbled->name)));
  } else if (contradict(executor, start)) {
    // As many rows as the model has seen may well show that the world has changed.
    if (2 * dataset.totals().rows.training() >= start.record.rows) {
      job_.context.warn("changed_labels",
                        "the new labels contradict what the model had learned. Check that they are right.");
      return true;
    }
    keep_start("broken_rows", "the labels look broken: the model predicts them far worse than a constant would");
  }
  if (kept_) replacement_.value().is_refused = options_.replace_if_better;
  return !kept_;
}

}  // namespace headrace
