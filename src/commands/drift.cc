#include "base/text.h"
#include "commands/make_command.h"
#include "headrace/engine.h"
#include "job/drift_sample.h"
#include "job/model_store.h"
#include "job/side_files.h"
#include "job/training/test_set.h"

namespace headrace {
namespace {

void add_drift_options(OptionList& list, DriftOptions& options) {
  add_model_argument(list, options.model);
  add_data_argument(list, options.data);
  add_report(list, options.report);
  add_query(list, options.query);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

DriftResult run_drift(const DriftOptions& options, const Observer& observer) {
  refuse_cluster(options.run, "drift",
                 "Leave out [--scheduler]. On a cluster, [`headrace predict`] checks for drift too."_msg);
  JobFiles files{.inputs = {options.model}};
  files.reads(options.data, options.query).writes("", options.read).writes_report(options.report);
  Job job(options.run, observer, files, !options.query.sql.empty() || !options.query.where.empty());
  check_report(job.context, options.report);
  const LoadedModel loaded = load_model(job, options.model);
  const Model& model = *loaded.model;
  if (model.profile.columns.empty()) {
    throw Error(ErrorKind::kData, "no_profile",
                formatted("{} holds no profile of its training rows, since an earlier headrace trained it",
                          display_name(options.model)),
                "Train it again.");
  }

  // Absent columns and cells of another kind are findings here, and not errors.
  InputRequest request{options.data, options.query, "", options.read, DriftSample::columns(model), TableUse::kStreamed};
  request.columns.allows_unknown = true;
  request.columns.presence = ColumnRequest::Presence::kNowhere;
  const std::unique_ptr<Input> input = open_for_model(job, model, std::move(request));
  BadRowsFile bad_rows(job.context, options.read, "-");
  input->list_bad_rows(bad_rows);
  DriftSample sample(job.context, input->table(), model);
  const uint64_t rows = job.context.timed(
      "predict", [&] { return visit_rows(job.context, input->table(), input->marks(), sample.sampling(), bad_rows); });
  if (rows == 0)
    throw Error(ErrorKind::kData, "no_rows", "there are no rows to check", "Check the files, and any condition.");
  bad_rows.commit();

  DriftResult result{.target = model.target_report(),
                     .model = model.report(display_name(options.model)),
                     .rows = rows,
                     .skipped_rows = bad_rows.count(),
                     .drift = sample.finish(),
                     .run = job.report(),
                     .query = input->query_report()};
  save_report(job.context, options.report, [&] { return to_page(to_html(result)); });
  return result;
}

}  // namespace

DriftResult check_drift(const DriftOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_drift(options, observer); });
}

Command drift_command() {
  return make_command({.name = "drift",
                       .summary = "Compare new rows with a model's training rows, and exit with 5 if they have drifted",
                       .example = "headrace drift model.hrm today.parquet --report drift.html"},
                      add_drift_options, check_drift);
}

}  // namespace headrace
