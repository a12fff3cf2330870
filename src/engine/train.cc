#include <set>

#include "base/text.h"
#include "engine/bad_rows.h"
#include "engine/parameters.h"
#include "engine/test_set.h"
#include "headrace/engine.h"
#include "io/source/discovery.h"
#include "learn/linear_trainer.h"
#include "learn/run_trainer.h"
#include "model/score_rows.h"
#include "prep/fit_transforms.h"
#include "prep/leaks.h"

namespace headrace {
namespace {

/// With rows that repeat this often on average, keeping duplicates together would hold out whole kinds of row.
constexpr double kMostRepeats = 10;
constexpr double kMostLabelsPerInput = 1.2;

struct Settings {
  LinearOptions linear;
  TransformOptions transforms;
};

Settings read_settings(const TrainOptions& options) {
  if (!options.test.empty() && options.split.value_or(0) > 0) {
    throw Error(ErrorKind::kUsage, "bad_option", "--test and --split both choose the test rows", "Give one of them.");
  }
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

SplitRule split_rule(const FileTable& table, const TrainOptions& options) {
  const Schema& schema = table.schema();
  if (options.target.empty() && !table.has_implied_roles()) {
    throw Error(ErrorKind::kUsage, "missing_option", "--target is needed: it names the column to predict",
                formatted("The columns are {}.", quote_list(column_names(schema), 20)));
  }
  const Column& target = schema[require_column(schema, options.target.empty() ? "label" : options.target, "--target")];
  if (kind_of(target.type) == CellKind::kSparse) {
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("--target: {} has several values in each row", quote(target.name)),
                "Name a column of numbers or labels.");
  }
  SplitRule rule{.target = target.name, .test_share = options.split.value_or(options.test.empty() ? 0.2 : 0)};
  const bool implied_weight = table.has_implied_roles() && find_column(schema, "weight");
  if (options.weight.empty() && !implied_weight) return rule;
  const Column& weight = schema[require_column(schema, options.weight.empty() ? "weight" : options.weight, "--weight")];
  if (weight.type > ColumnType::kFloat || weight.name == target.name) {
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("--weight: {} is {}", quote(weight.name),
                          weight.name == target.name ? "the target" : "not a column of numbers"),
                "Name a column that holds each row's weight.");
  }
  rule.weight = weight.name;
  return rule;
}

void settle_split(Context& context, Dataset& dataset) {
  const RowCounts& rows = dataset.totals().rows;
  const auto usable = static_cast<double>(rows.total() - rows.of(Side::kSkipped));
  // The row hash has 32 bits in the sketch, so it cannot count beyond about four billion.
  const double distinct = dataset.summary().distinct_rows.count();
  SplitRule rule = dataset.rule();
  rule.by_position = usable > 0 && distinct < 1e9 && usable >= kMostRepeats * distinct;
  // Equal inputs with different labels are separate events, not copies. Keeping them together would leave validation
  // rows with nothing in common with the others, and training would stop too soon.
  const TrainingSummary& training = dataset.summary().training;
  rule.validates_by_position =
      rule.by_position || training.examples.count() > kMostLabelsPerInput * training.inputs.count();
  if (rule.validates_by_position) {
    dataset.resplit(rule);
    if (rule.by_position && rule.test_share > 0) {
      context.warn(
          "split_by_position",
          formatted("apart from its label, the average row occurs {} times, so rows are split by position, and "
                    "copies of a row fall on both sides",
                    format_count(std::llround(usable / distinct))));
    }
  }
  const std::string target = quote(dataset.rule().target);
  const std::string lacking = dataset.rule().weight.empty() ? "no label" : "no label or no weight";
  if (rows.training() == 0) {
    throw Error(ErrorKind::kData, "no_training_rows",
                formatted("{}, column {}: there are no training rows ({} held out, {} with {})",
                          dataset.table().files().front().name, target, format_count(rows.of(Side::kTest)),
                          format_count(rows.of(Side::kSkipped)), lacking),
                rows.of(Side::kTest) > 0 ? "Pass --split 0, or add rows." : "Check --target.");
  }
  if (rows.of(Side::kSkipped) > 0) {
    context.warn("skipped_rows",
                 formatted("skipped {} with {} in {}", plural(rows.of(Side::kSkipped), "row"), lacking, target));
  }
  if (rows.of(Side::kTest) == 0 && dataset.rule().test_share > 0)
    context.warn("no_test_rows", "no row fell into the test set, so there are no scores");
}

/// A model that has everything but its weights.
Model prepare_model(Context& context, const FileTable& table, const Dataset& dataset, const TrainOptions& options,
                    TransformOptions transforms) {
  const Schema& schema = table.schema();
  const size_t target = find_column(schema, dataset.rule().target).value();
  std::set<std::optional<size_t>> excluded{target, find_column(schema, dataset.rule().weight)};
  for (const std::string& name : options.drop) {
    if (find_column(schema, name) == target) {
      throw Error(ErrorKind::kUsage, "bad_option", formatted("--drop: {} is the target", quote(name)),
                  "The target is never a feature, so it needs no dropping.");
    }
    excluded.insert(find_column(schema, name));
  }
  for (size_t c = 0; c < schema.size(); ++c) {
    if (!excluded.contains(c) && table.is_feature(c)) transforms.candidates.push_back(c);
  }
  Model model;
  model.weight_column = dataset.rule().weight;
  model.conventions = ValueConventions::of(options.read);
  model.target =
      fit_target(context, table, dataset.summary(), dataset.totals().label, {target, options.task, options.positive});
  transforms.keep_extremes = model.target.task == Task::kRegression;
  if (!options.params.contains("bits")) transforms.hashed_slots /= model.target.outputs();
  model.transforms = fit_transforms(context, schema, dataset.summary().training, transforms);
  if (model.transforms.inputs.empty()) {
    throw Error(ErrorKind::kData, "no_features",
                formatted("{} has no column to learn from", table.files().front().name),
                "Every column but the target is dropped, constant, empty or an ID. Check --drop and --separator.");
  }
  warn_of_leaks(context, schema, dataset.summary().training, model.target, model.transforms);
  check_test_labels(context, model.target, table, target, dataset.summary(), false);
  return model;
}

CheckpointPlan checkpoint_plan(const Context& context, const Dataset& dataset, const Model& model,
                               const TrainOptions& options) {
  std::vector<Digest> files;
  for (const TableFile& file : dataset.table().files()) files.push_back(file.key);
  CheckpointPlan plan{
      .path = options.output + ".checkpoint", .every_seconds = options.checkpoint_seconds, .resume = options.resume};
  if (is_url(options.output)) {
    plan.path = context.scratch_folders().front() / (digest_of(display_name(options.output)).hex() + ".checkpoint");
  }
  plan.job = {{"the data or how it is read", digest_of(files)},
              {"the target, weights or split", digest_of(dataset.rule(), model.target)},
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

TrainResult run_train(const TrainOptions& options, const Observer& observer) {
  const Settings settings = read_settings(options);
  std::vector<std::string> locations = options.data;
  locations.insert(locations.end(), options.test.begin(), options.test.end());
  locations.push_back(options.output);
  Job job(options.run, observer, locations);
  Context& context = job.context;
  check_output(context, options);

  FileTable table(context, job.store, options.data, options.read, {.unused = options.drop}, TableUse::kCached);
  table.check_not_among_files(options.output);
  Dataset dataset(context, job.store, table, split_rule(table, options));
  table.remember(job.store);
  settle_split(context, dataset);
  Model model =
      context.timed("prepare", [&] { return prepare_model(context, table, dataset, options, settings.transforms); });
  BadRowsFile bad_rows(context, options.read, options.output);
  bad_rows.append_from(table, dataset);
  std::optional<TestSet> test;
  if (!options.test.empty()) {
    test.emplace(job, options.test, options.read, model);
    if (const std::optional<std::string> shared = test->table.first_copy_of(table)) {
      context.warn("test_is_training",
                   formatted("{} is among the training files too, so the test scores are too good", *shared));
    }
    bad_rows.append_from(test->table, test->dataset);
  }

  TrainResult result;
  const CheckpointPlan checkpoints = checkpoint_plan(context, dataset, model, options);
  result.passes = fit(context, dataset, model, settings, checkpoints);
  const Reservation weights = context.budget().reserve(model.weights.size() * sizeof(float), "the model");
  Dataset& test_rows = test ? test->dataset : dataset;
  result.test = score_test_rows(context, test_rows, model);
  bad_rows.commit();
  context.timed("save", [&] { save_model(context, model, options.output); });
  remove_checkpoint(checkpoints.path);

  result.target = model.target_report();
  result.model = model.report(display_name(options.output));
  for (const Column& input : model.transforms.inputs) result.features.emplace_back(input.name, type_name(input.type));
  result.train_rows = dataset.totals().rows.training();
  result.skipped_rows = dataset.totals().rows.total() + (test ? test_rows.totals().rows.total() : 0) +
                        bad_rows.count() - result.train_rows - result.test.rows;
  result.cache = job.cache_report({&dataset, test ? &test_rows : nullptr});
  result.run = job.report();
  return result;
}

}  // namespace

TrainResult train(const TrainOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_train(options, observer); });
}

}  // namespace headrace
