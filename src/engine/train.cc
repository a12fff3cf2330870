#include "base/text.h"
#include "engine/parameters.h"
#include "engine/test_set.h"
#include "engine/training_data.h"
#include "headrace/engine.h"
#include "io/source/discovery.h"
#include "learn/linear_trainer.h"
#include "learn/run_trainer.h"
#include "model/score_rows.h"

namespace headrace {
namespace {

struct Settings {
  LinearOptions linear;
  TransformOptions transforms;
};

Settings read_settings(const TrainOptions& options) {
  check_split_options(options);
  Parameters parameters(options.params);
  Settings settings;
  settings.linear = {.epochs = options.epochs,
                     .l1 = parameters.number("l1", 0, 1e6),
                     .l2 = parameters.number("l2", 0, 1e6),
                     .rate = parameters.number("rate", 1e-6, 1e3).value_or(1),
                     .seed = options.seed};
  settings.transforms.hashed_slots = uint64_t{1} << parameters.integer("bits", 8, 30).value_or(22);
  settings.transforms.crosses = options.crosses;
  parameters.check_all_used(options.model);
  return settings;
}

/// Refuses an output that would replace the data, or that cannot be written, before any time is spent.
void check_output(const Context& context, const TrainOptions& options) {
  if (options.output != "-" && !has_table_ending(options.output)) {
    const Destination trial(context, options.output);
    return;
  }
  throw Error(ErrorKind::kUsage, "bad_output",
              formatted("-o: {} is no name for a model", quote(display_name(options.output))),
              "train writes a model file, such as model.hrm. For predictions, use `headrace predict`.");
}

CheckpointPlan checkpoint_plan(const Dataset& dataset, const Model& model, const TrainOptions& options,
                               const Path& path) {
  std::vector<Digest> files;
  for (const TableFile& file : dataset.table().files()) files.push_back(file.key);
  CheckpointPlan plan{.path = path,
                      .every_seconds = options.checkpoint_seconds,
                      .resume = options.resume,
                      .saves_at_end = options.refit};
  plan.job = {{"the data or how it is read", digest_of(files)},
              {"the target, weights or split", digest_of(dataset.rule(), model.target)},
              {"--where or --test-where", dataset.marks().digest()},
              {"the features", digest_of(model.transforms)},
              {"--model", digest_of(options.model)},
              {"--epochs", digest_of(options.epochs.value_or(0))},
              {"--param", digest_of(options.params)},
              {"--seed", digest_of(options.seed)}};
  return plan;
}

/// Fills in the model's weights, and returns the number of passes that took.
uint64_t fit(Context& context, Dataset& dataset, Model& model, const Settings& settings,
             const CheckpointPlan& checkpoints) {
  const PartitionStats& totals = dataset.totals();
  const FeatureShape shape = model.transforms.shape();
  context.budget().expect_more(Scan::bytes(dataset, shape) +
                               linear_trainer_bytes(shape, model.target, settings.linear));
  const auto trainer = make_linear_trainer(context, shape, model.target, totals.rows, settings.linear);
  Scan scan(context, dataset, model.transforms,
            {&model.target, model.weight_column, static_cast<double>(totals.rows.training()) / totals.label.weight});
  if (trainer->repeats()) dataset.expect_passes();
  const uint64_t passes = run_trainer(context, scan, *trainer, checkpoints);
  model.weights = trainer->weights();
  return passes;
}

/// Trains and scores one model. Its checkpoint stays until the model is saved.
Model train_model(Job& job, const TrainOptions& options, const Settings& settings, const Path& checkpoint,
                  BadRowsFile* bad_rows, TrainResult& result) {
  Context& context = job.context;
  TrainingData data(job, options);
  Dataset& dataset = data.dataset();
  Model model = context.timed("prepare", [&] { return data.prepare_model(settings.transforms); });
  const std::unique_ptr<TestSet> test = open_test_set(job, options, data.input(), model);
  if (bad_rows != nullptr) data.list_bad_rows(*bad_rows);
  if (bad_rows != nullptr && test) test->list_bad_rows(*bad_rows);

  result.passes = fit(context, dataset, model, settings, checkpoint_plan(dataset, model, options, checkpoint));
  const Reservation weights = context.budget().reserve(model.weights.size() * sizeof(float), "the model");
  Dataset& test_rows = test ? test->dataset : dataset;
  result.test = score_test_rows(context, test_rows, model);
  result.train_rows = dataset.totals().rows.training();
  result.skipped_rows = dataset.skipped_rows() + (test ? test_rows.skipped_rows() : 0) +
                        test_rows.totals().rows.of(Side::kTest) - result.test.rows;
  result.cache = job.cache_report({&dataset, test ? &test_rows : nullptr});
  result.query = data.input().query_report();
  return model;
}

/// The same job with no row held out.
TrainOptions on_all_rows(TrainOptions options) {
  if (!options.test.empty() && !options.query.sql.empty() && options.data.empty()) {
    throw Error(ErrorKind::kUsage, "bad_option", "--refit cannot add the files of --test to a query's rows",
                "Have the query give all rows, and choose the test rows with --test-where.");
  }
  std::ranges::move(std::exchange(options.test, {}), std::back_inserter(options.data));
  options.test_where.clear();
  options.stratify = false;
  options.split = 0;
  return options;
}

TrainResult run_train(const TrainOptions& options, const Observer& observer) {
  const Settings settings = read_settings(options);
  Job job(options.run, observer, locations_of(options));
  Context& context = job.context;
  check_output(context, options);
  TrainOptions refit = options.refit ? on_all_rows(options) : TrainOptions();
  const Path checkpoint = is_url(options.output) ? context.scratch_folders().front() /
                                                       (digest_of(display_name(options.output)).hex() + ".checkpoint")
                                                 : Path(options.output + ".checkpoint");
  const Path refit_checkpoint = checkpoint.string() + "-refit";

  TrainResult result;
  BadRowsFile bad_rows(context, options.read, options.output);
  Model model = train_model(job, options, settings, checkpoint, &bad_rows, result);
  if (options.refit && result.test.rows > 0) {
    TrainResult::Refit& summary = result.refit.emplace(0, model.digest().hex());
    model = {};
    refit.refit = false;
    refit.resume = options.resume && stamp_of(refit_checkpoint);
    TrainResult second;
    model = train_model(job, refit, settings, refit_checkpoint, nullptr, second);
    summary.rows = second.train_rows;
  }
  bad_rows.commit();
  context.timed("save", [&] { save_model(context, model, options.output); });
  remove_checkpoint(checkpoint);
  remove_checkpoint(refit_checkpoint);

  result.target = model.target_report();
  result.model = model.report(display_name(options.output));
  for (const Column& input : model.transforms.inputs) result.features.emplace_back(input.name, type_name(input.type));
  result.skipped_rows += bad_rows.count();
  result.run = job.report();
  return result;
}

}  // namespace

TrainResult train(const TrainOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_train(options, observer); });
}

}  // namespace headrace
