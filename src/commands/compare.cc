#include "base/text.h"
#include "commands/make_command.h"
#include "headrace/engine.h"
#include "job/model_store.h"
#include "job/training/compare_models.h"
#include "job/training/test_set.h"

namespace headrace {
namespace {

void add_compare_options(OptionList& list, CompareOptions& options) {
  list.text("OLD", "", options.old_model, "The model in service").of_type(Option::Type::kModel);
  list.text("NEW", "", options.new_model, "The model that may replace it").of_type(Option::Type::kModel);
  add_data_argument(list, options.data);
  list.text("by", "COL", options.by, "Also compare on the rows of each value of this column");
  add_allow_unknown(list, options.allow_unknown);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

CompareResult run_compare(const CompareOptions& options, const Observer& observer) {
  JobFiles files{.inputs = {options.old_model, options.new_model}};
  files.reads(options.data, options.query).writes("", options.read);
  Job job(options.run, observer, files, true, Job::cluster_of(options.run));
  const LoadedModel old_loaded = load_model(job, options.old_model);
  const LoadedModel new_loaded = load_model(job, options.new_model);
  const Model& old_model = *old_loaded.model;
  const Model& new_model = *new_loaded.model;
  check_comparable(old_model, new_model, display_name(options.old_model), "Give two models of one problem.");

  InputRequest request{.data = options.data,
                       .query = options.query,
                       .test_where = options.test_where,
                       .read = options.read,
                       .columns = columns_for_comparing(old_model, new_model)};
  request.columns.allows_unknown = options.allow_unknown;
  const TestSet test(job, new_model, request, options.rows, options.by);
  if (!options.by.empty()) check_group_column(test.input->table(), options.by);
  BadRowsFile bad_rows(job.context, options.read, "-");
  test.list_bad_rows(bad_rows);

  const RowChoice side = options.rows == RowChoice::kTrain ? RowChoice::kTrain : RowChoice::kTest;
  ComparedModels compared = compare_models(job, old_model, new_model, {*test.executor, request, side, options.by});
  const auto warn_if_seen = [&](const Model& model, const std::string& location, bool saw_rows) {
    const bool is_whole_file = options.rows == RowChoice::kAll && options.query.where.empty();
    if (side == RowChoice::kTrain || !(saw_rows || (is_whole_file && trained_file(test.input->table(), model)))) return;
    job.context.warn(
        "scoring_training_rows",
        formatted("{} was trained on some of these rows, so the comparison favours it. Compare on rows that "
                  "neither model has seen.",
                  display_name(location)));
  };
  warn_if_seen(old_model, options.old_model, compared.old_saw_rows);
  warn_if_seen(new_model, options.new_model, compared.new_saw_rows);
  bad_rows.commit();
  return {.target = new_model.target_report(),
          .old_model = old_model.report(display_name(options.old_model)),
          .new_model = new_model.report(display_name(options.new_model)),
          .skipped_rows = test.dataset.skipped_rows() + bad_rows.count(),
          .by = options.by,
          .comparison = std::move(compared.comparison),
          .cache = job.cache_report({&test.dataset}),
          .run = job.report(),
          .query = test.input->query_report()};
}

}  // namespace

CompareResult compare(const CompareOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_compare(options, observer); });
}

Command compare_command() {
  return make_command({.name = "compare",
                       .summary = "Score two models on the same rows, and exit with 5 if the new one is worse",
                       .example = "headrace compare live.hrm candidate.hrm march.parquet",
                       .runs_on_cluster = true},
                      add_compare_options, compare);
}

}  // namespace headrace
