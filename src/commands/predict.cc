#include <arrow/type.h>

#include "commands/make_command.h"
#include "headrace/engine.h"
#include "job/cluster/cluster_predict.h"
#include "job/model_store.h"
#include "job/prediction_columns.h"
#include "job/training/test_set.h"

namespace headrace {
namespace {

void add_predict_options(OptionList& list, PredictOptions& options) {
  add_model_argument(list, options.model);
  add_data_argument(list, options.data);
  add_table_output(list, options.output, options.raw_csv);
  list.names("keep", options.keep, "Input columns to copy to the output");
  list.flag("all-probabilities", options.all_probabilities, "Add a probability_LABEL column for every class");
  add_extra_outputs(list, options.interval, options.explain);
  add_allow_unknown(list, options.allow_unknown);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

/// Predicts the rows that the options choose, on this machine or on a cluster.
class PredictJob {
 public:
  PredictJob(Job& job, const Model& model, const PredictOptions& options)
      : job_(job), model_(model), options_(options), read_(options.read), side_marks_(job.context) {
    read_.skip_blank_rows =
        read_.skip_blank_rows.value_or(!options.query.sql.empty() || options.rows != RowChoice::kAll);
    InputRequest request{options.data,     options.query, options.test_where, read_, DriftSample::columns(model),
                         TableUse::kCached};
    request.columns.allows_unknown = options.allow_unknown;
    if (options.rows == RowChoice::kAll && options.test_where.empty()) {
      request.use = TableUse::kStreamed;
      request.columns.presence =
          options.allow_unknown ? ColumnRequest::Presence::kNowhere : ColumnRequest::Presence::kInEveryFile;
      input_ = open_for_model(job, model, std::move(request));
      marks_ = &input_->marks();
    } else {
      split_.emplace(job, model, std::move(request), options.rows);
      input_ = std::move(split_->input);
    }
    sample_.emplace(job.context, input_->table(), model);
    if (job.workers) {
      cluster_.emplace(job, input_->table(), split_ ? split_->executor.get() : nullptr, model, options, *sample_);
    } else if (split_) {
      mark_side(split_->dataset, options.rows, side_marks_);
      split_.reset();
    }
  }

  void write_folder(PredictResult& result) {
    with_bad_rows(result, [&](BadRowsFile& bad_rows) { return cluster_.value().write_folder(bad_rows); });
  }

  void write(bool is_parquet, PredictResult& result) {
    Context& context = job_.context;
    const FileTable& table = input_->table();
    const bool is_returned = job_.in_memory.take_rows != nullptr;
    // A guessed type may need a second attempt, and a stream cannot start again.
    const bool guesses = !job_.in_memory.streams_rows;
    const PredictionColumns columns(model_, extra_outputs(options_), is_parquet || is_returned);
    const arrow::FieldVector fields =
        columns.after(cluster_ ? cluster_->kept_fields(guesses) : table.kept_fields(options_.keep, guesses));
    write_widening(fields, [&](const arrow::FieldVector& widened) {
      TableWriter writer = is_returned
                               ? TableWriter(context, job_.in_memory, arrow::schema(widened))
                               : TableWriter(context, options_.output, arrow::schema(widened), options_.raw_csv);
      with_bad_rows(result, [&](BadRowsFile& bad_rows) {
        return cluster_ ? cluster_->write(writer, is_parquet || is_returned, bad_rows)
                        : write_rows(context, table, read_tasks(table, context.pool().size()), *marks_,
                                     columns.output(context, options_.keep, sample_.value()), writer, bad_rows);
      });
      context.timed("save", [&] { writer.commit(); });
    });
  }

  [[nodiscard]] Drift drift() { return sample_.value().finish(); }

 private:
  void with_bad_rows(PredictResult& result, const std::function<uint64_t(BadRowsFile&)>& predict_rows) {
    BadRowsFile bad_rows(job_.context, read_, options_.output);
    input_->list_bad_rows(bad_rows);
    result.rows = job_.context.timed("predict", [&] { return predict_rows(bad_rows); });
    result.skipped_rows = bad_rows.count();
    result.query = input_->query_report();
    bad_rows.commit();
  }

  Job& job_;
  const Model& model_;
  const PredictOptions& options_;
  ReadOptions read_;
  std::unique_ptr<Input> input_;
  std::optional<TestSet> split_;
  RowMarks side_marks_;
  const RowMarks* marks_ = &side_marks_;
  std::optional<DriftSample> sample_;
  std::optional<ClusterPrediction> cluster_;
};

PredictResult run_predict(const PredictOptions& options, const Observer& observer) {
  const bool is_returned = options.run.in_memory.take_rows != nullptr;
  const bool is_folder = !is_returned && !options.run.scheduler.empty() && ClusterPrediction::is_folder(options.output);
  const bool is_parquet = !is_returned && !is_folder && TableWriter::is_parquet(options.output);
  JobFiles files{.inputs = {options.model}};
  files.reads(options.data, options.query).writes(options.output, options.read);
  const bool uses_cache = !options.query.sql.empty() || !options.query.where.empty() || options.rows != RowChoice::kAll;
  Job job(options.run, observer, files, uses_cache, Job::cluster_of(options.run));
  const LoadedModel loaded = load_model(job, options.model);
  extra_outputs(options).check(*loaded.model);
  if (const auto warning = extra_outputs(options).interval_warning(*loaded.model))
    job.context.warn("narrow_interval", *warning);
  PredictResult result{loaded.model->target_report(), loaded.model->report(display_name(options.model)),
                       display_name(options.output)};
  PredictJob prediction(job, *loaded.model, options);
  if (is_folder) {
    prediction.write_folder(result);
  } else {
    prediction.write(is_parquet, result);
  }
  if (!loaded.model->profile.columns.empty())
    warn_of_drift(job.context, result.drift.emplace(prediction.drift()), "the rows");
  result.run = job.report();
  return result;
}

}  // namespace

PredictResult predict(const PredictOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_predict(options, observer); });
}

Command predict_command() {
  return make_command({.name = "predict",
                       .summary = "Write a prediction for each row",
                       .example = "headrace predict model.hrm new.csv --keep id -o scores.csv",
                       .runs_on_cluster = true},
                      add_predict_options, predict);
}

}  // namespace headrace
