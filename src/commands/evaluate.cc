#include "base/text.h"
#include "commands/make_command.h"
#include "headrace/engine.h"
#include "job/model_store.h"
#include "job/side_files.h"
#include "job/training/test_set.h"
#include "report/report.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

void add_evaluate_options(OptionList& list, EvaluateOptions& options) {
  add_model_argument(list, options.model);
  add_data_argument(list, options.data);
  list.text("by", "COL", options.by, "Also score the rows of each value of this column");
  add_allow_unknown(list, options.allow_unknown);
  add_report(list, options.report);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

/// Warns if the scored rows include training rows. `found_rows` says that the model's sample of its training rows
/// matched. A known file shows it too, where that sample is too small.
void warn_of_training_rows(Context& context, const EvaluateOptions& options, const FileTable& table, const Model& model,
                           bool found_rows) {
  const std::optional<std::string> file = options.query.where.empty() ? trained_file(table, model) : std::nullopt;
  if (!file && !found_rows) return;
  context.warn(
      "scoring_training_rows",
      formatted("{} has rows that the model was trained on, so the scores are too good. {}", file.value_or("the data"),
                model.held_rows_out() ? "Pass [--rows test] to score the others."_msg : "Score it on other rows."));
}

EvaluateResult run_evaluate(const EvaluateOptions& options, const Observer& observer) {
  JobFiles files{.inputs = {options.model}};
  files.reads(options.data, options.query).writes("", options.read).writes_report(options.report);
  Job job(options.run, observer, files, true, Job::cluster_of(options.run));
  check_report(job.context, options.report);
  const LoadedModel loaded = load_model(job, options.model);
  const Model& model = *loaded.model;
  if (!options.by.empty() && !model.target.is_supervised())
    throw Error(ErrorKind::kUsage, "bad_option", "[--by] needs a model with a target"_msg,
                "Choose each group's rows with [--where]."_msg);
  TestSet test(job, model,
               {.data = options.data,
                .query = options.query,
                .test_where = options.test_where,
                .read = options.read,
                .columns = {.allows_unknown = options.allow_unknown}},
               options.rows, options.by);
  if (!options.by.empty()) check_group_column(test.input->table(), options.by);
  BadRowsFile bad_rows(job.context, options.read, "-");
  test.list_bad_rows(bad_rows);

  const bool is_training = options.rows == RowChoice::kTrain;
  ScoredRows scored = score_rows(*test.executor, model,
                                 {is_training ? std::optional(TrainingRows::kAll) : std::nullopt, options.by,
                                  !is_training, options.rows == RowChoice::kAll});
  if (options.rows == RowChoice::kAll)
    warn_of_training_rows(job.context, options, test.input->table(), model, scored.has_training_rows);
  if (!is_training) check_test_rows_for_drift(job.context, test.dataset, model, std::move(scored.predictions));
  bad_rows.commit();
  const RowCounts& rows = test.dataset.totals().rows;
  EvaluateResult result{.target = model.target_report(),
                        .model = model.report(display_name(options.model)),
                        .skipped_rows = test.dataset.skipped_rows() +
                                        (is_training ? rows.training() : rows.of(Side::kTest)) - scored.scores.rows +
                                        bad_rows.count(),
                        .test = std::move(scored.scores),
                        .cache = job.cache_report({&test.dataset}),
                        .run = job.report(),
                        .query = test.input->query_report(),
                        .by = options.by,
                        .groups = std::move(scored.groups),
                        .importance = model.record.importance};
  save_report(job.context, options.report, [&] { return to_page(to_html(result)); });
  return result;
}

}  // namespace

EvaluateResult evaluate(const EvaluateOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_evaluate(options, observer); });
}

Command evaluate_command() {
  return make_command({.name = "evaluate",
                       .summary = "Score a model on labelled rows",
                       .example = "headrace evaluate model.hrm march.parquet",
                       .runs_on_cluster = true},
                      add_evaluate_options, evaluate);
}

}  // namespace headrace
