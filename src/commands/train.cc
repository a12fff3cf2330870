#include "commands/train.h"
#include "base/archive.h"
#include "base/text.h"
#include "commands/make_command.h"
#include "commands/origin.h"
#include "headrace/engine.h"
#include "job/model_store.h"
#include "job/side_files.h"
#include "job/training/gate.h"
#include "job/training/test_set.h"
#include "job/training/training_data.h"
#include "report/report.h"
#include "train/describe_training.h"
#include "train/list_spellings.h"
#include "train/profile_rows.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

void add_model_output(OptionList& list, std::string& output) {
  Option& option = list.path("output", "MODEL", output, "Where to write the model. Default: model.hrm");
  option.set = [&](const std::string& location) {
    if (location.empty()) throw bad_value("output", location, "Name a file, such as model.hrm.");
    output = location;
  };
}

void add_crosses(OptionList& list, std::vector<std::pair<std::string, std::string>>& crosses) {
  const auto add_item = [&](const std::string& item) {
    crosses.push_back(split_pair("cross", item, ':', "user:item"));
  };
  const auto get = [&] { return pairs_text(crosses, ':'); };
  list.items("cross", "A:B", "Add hashed pairs of two columns' features. * and ? are wildcards", add_item, get)
      .of_type(Option::Type::kColumnPair)
      .tagged(kChangesModelIndirectly | kRecorded);
}

void add_monotone(OptionList& list, Monotone& monotone) {
  const auto add_item = [&](const std::string& item) {
    static const std::map<std::string, int8_t> kDirections{{"+", 1},  {"+1", 1},  {"1", 1},
                                                           {"-", -1}, {"-1", -1}, {"0", 0}};
    const auto [column, text] = split_pair("monotone", item, '=', "age=+,price=-");
    const auto direction = kDirections.find(text);
    if (direction == kDirections.end())
      throw bad_value("monotone", item, "A direction is + or -, as in age=+,price=-.");
    if (direction->second == 0) return;
    if (monotone.try_emplace(column, direction->second).first->second != direction->second)
      throw bad_value("monotone", item, "Give that column one direction.");
  };
  const auto get = [&] {
    std::map<std::string, std::string> signs;
    for (const auto& [column, direction] : monotone) signs[column] = direction > 0 ? "+" : "-";
    return pairs_text(signs, '=');
  };
  list.items("monotone", "COL=+|-,...", "The prediction may only rise (+), or only fall (-), as these columns rise",
             add_item, get)
      .of_type(Option::Type::kNamedValue);
}

std::string model_help() {
  std::vector<std::string> without_target;
  for (const Learner* learner : learners()) {
    if (!learner->model.needs_target()) without_target.push_back(learner->name());
  }
  return formatted("Default: {}, or {} if epochs, parameters or crosses are given. {} take no target",
                   learners()[0]->name(), learners()[1]->name(), join(without_target, " and "));
}

std::string param_help() {
  std::string help;
  for (const Learner* learner : learners()) {
    std::vector<std::string> names;
    for (const ParamSpec& param : learner->params) names.push_back(param.name);
    if (!names.empty()) help += formatted("{}: {}. ", learner->name(), join(names, ", "));
  }
  return help + "Several values, as in l2=1e-6,1e-4, are compared on validation rows";
}

/// The training record gets the values that were chosen, not these lists of candidates.
void add_params(OptionList& list, std::map<std::string, std::string>& params) {
  // In "l2=1e-6,1e-4,rate=0.1", an item without a name is one more value of the parameter before it.
  const auto set = [&](const std::string& given) {
    std::string* last_values = nullptr;
    for (const std::string& item : split(given, ',')) {
      if (trim(item).empty()) continue;
      if (last_values != nullptr && item.find('=') == std::string::npos) {
        *last_values += "," + item;
      } else {
        const auto [name, value] = split_pair("param", item, '=', "l2=1e-6");
        params[name] = value;
        last_values = &params[name];
      }
    }
  };
  const auto get = [&] { return pairs_text(params, '='); };
  list.add({"param", "NAME=VALUE", param_help(), Option::Type::kNamedValue, Option::Arity::kRepeated, set, get})
      .tagged(kChangesModel);
}

void add_effort(OptionList& list, std::optional<Effort>& effort) {
  const std::vector<std::string> names{"quick", "standard", "best"};
  list.choice(
      "effort", names, "How much time the default model trades for a lower loss. Default: standard",
      [&effort](size_t index) { effort = static_cast<Effort>(index); },
      [&effort, names] { return effort ? names.at(static_cast<size_t>(*effort)) : ""; });
}

void add_learning(OptionList& list, TrainOptions& options) {
  list.group("Learning", kChangesModel | kRecorded);
  list.choice("model", learner_names(), options.model, model_help()).tagged(kChangesModelIndirectly);
  add_effort(list, options.effort);
  list.text("loss", "NAME", options.loss,
            formatted(
                "What a regression minimises: {}. Give parameters as in tweedie:1.5 or quantile:0.1,0.5,0.9. Default: "
                "one that suits the labels, or squared with another --model",
                join(regression_loss_names(), ", ")))
      .tagged(kChangesModelIndirectly | kRecorded);
  list.text("exposure", "COL", options.exposure,
            "The prediction is this column times a rate. For the losses poisson, which it makes the default, gamma and "
            "tweedie")
      .tagged(kChangesModelIndirectly | kRecorded);
  add_monotone(list, options.monotone);
  list.number<uint32_t>("epochs", "N", options.epochs, 1, 100'000,
                        "Make just N passes. Default: until it stops improving");
  add_params(list, options.params);
  add_seed(list, options.seed);
  list.choice("balance", {"none", "weights", "resample"}, options.balance,
              "Even out the classes while learning. Probabilities are corrected back");
  list.text("threshold", "GOAL", options.threshold,
            "When to answer positive: 0.1, or precision=0.9, recall=0.8, top=1% or f1 on validation rows")
      .of_type(Option::Type::kNumberOrText);
  list.number<double>("sample", "SHARE", options.sample, 1e-9, 1, "Learn from this share of the training rows");
  list.text("init", "MODEL", options.init, "Go on from this model, with its transforms, on these rows alone")
      .of_type(Option::Type::kModel)
      .tagged(kChangesModelIndirectly);
  list.flag("full-step", options.full_step,
            "With --init, learn from the rows in full, even if they are few or the model has seen them")
      .tagged(kChangesModel | kRecorded);
  list.flag("resume", options.resume, "Go on from MODEL.checkpoint").tagged(kUntagged);
  list.duration("checkpoint-every", options.checkpoint_seconds, "Default: 30s").tagged(kUntagged);
}

/// Refuses an output that cannot be written, before any time is spent. Returns where checkpoints go.
Path check_output(const Context& context, const TrainOptions& options) {
  if (options.output.empty()) {
    if (!options.resume) return {};
    throw Error(ErrorKind::kUsage, "missing_option",
                "[--resume] needs the model's file, beside which checkpoints lie"_msg,
                "Give the same [--output] as before."_msg);
  }
  check_model_name(options.output);
  const Destination trial(context, options.output);
  return is_url(options.output)
             ? context.scratch_folders().front() / (digest_of(display_name(options.output)).hex() + ".checkpoint")
             : Path(options.output + ".checkpoint");
}

struct ScoredModel {
  TrainedModel trained;          ///< It has no model if an earlier one stays.
  bool knows_all_labels = true;  ///< No test row has a class that the model lacks.
};

/// The inputs of one run of training. With --refit, a job makes two runs.
struct TrainingRun {
  const TrainOptions& options;
  const LearnerSettings& settings;
  const Model* start = nullptr;  ///< The model of --init.
  Path checkpoint;
  bool has_older_table_choices = false;  ///< See TrainingPurpose.
};

CheckpointPlan checkpoint_plan(const TrainingRun& run) {
  const TrainOptions& options = run.options;
  CheckpointPlan plan{.path = run.checkpoint,
                      .job = option_identity(options),
                      .every_seconds = options.checkpoint_seconds,
                      .resume = options.resume,
                      .saves_at_end = options.refit};
  plan.job["--init"] = run.start != nullptr ? run.start->digest() : Digest();
  return plan;
}

TrainedModel learn(TrainingData& data, const TrainingRun& run, PreparedModel prepared, TrainResult& result) {
  Context& context = data.executor().context();
  const TrainOptions& options = run.options;
  prepared.spec.record.options = recorded_options(options);
  for (const char* kept : {"loss", "exposure", "group", "monotone"}) {
    if (run.start != nullptr && run.start->record.options.contains(kept))
      prepared.spec.record.options[kept] = run.start->record.options.at(kept);
  }
  if (options.folds > 0) result.cross_validation = data.cross_validate();
  const TrainRequest request{options, run.settings, checkpoint_plan(run), run.has_older_table_choices};
  TrainedModel trained = train_model(data.executor(), request, std::move(prepared), result);
  Model& model = *trained.model;
  context.timed("prepare", [&] {
    describe_training(context, data.dataset(), model);
    list_spellings(data.executor(), model, trained.memory);
  });
  History& history = model.record.history;
  (run.start != nullptr ? history.last_update : history.first_run) = origin_of(options, data, model);
  return trained;
}

/// Trains and scores one model, and has `gate` judge it unless that is null. The checkpoint stays until the model is
/// saved.
ScoredModel train_and_score(Job& job, const TrainingRun& run, Gate* gate, BadRowsFile* bad_rows, TrainResult& result) {
  Context& context = job.context;
  const TrainOptions& options = run.options;
  const std::unique_ptr<TrainingData> data =
      open_training_data(job, options,
                         {.has_target = run.settings.learner->model.needs_target(),
                          .start = run.start,
                          .settings = run.settings,
                          .has_older_table_choices = run.has_older_table_choices,
                          .rival = gate != nullptr ? gate->present() : nullptr});
  Dataset& dataset = data->dataset();
  const bool is_repeat = gate != nullptr && !gate->finds_new_rows(*data);
  PreparedModel prepared =
      is_repeat ? PreparedModel() : context.timed("prepare", [&] { return data->prepare_model(); });
  const ModelSpec& spec = is_repeat ? static_cast<const ModelSpec&>(*run.start) : prepared.spec;
  const std::unique_ptr<TestSet> test = open_test_set(job, options, data->input(), spec, run.has_older_table_choices);
  Executor& test_executor = test ? *test->executor : data->executor();
  const Dataset& test_rows = test_executor.dataset();
  if (gate != nullptr) gate->check(spec, test_rows.totals().rows.of(Side::kTest));
  if (bad_rows != nullptr) data->list_bad_rows(*bad_rows);
  if (bad_rows != nullptr && test) test->list_bad_rows(*bad_rows);
  const bool learns = !is_repeat && (gate == nullptr || gate->trusts_rows(data->executor()));
  TrainedModel trained = learns ? learn(*data, run, std::move(prepared), result) : TrainedModel();
  const Model& model = learns ? *trained.model : *run.start;

  ScoredRows scored = score_rows(test_executor, model, {.warns = true, .detects_training_rows = test != nullptr});
  if (scored.has_training_rows)
    context.warn("scoring_training_rows",
                 "the files of [--test] have rows that the model was trained on, so the scores are too good"_msg);
  if (learns) {
    context.timed("prepare", [&] { profile_rows(context, dataset, scored.predictions, *trained.model); });
    if (test || run.start == nullptr) check_test_rows_for_drift(context, test_rows, model, {});
    if (gate != nullptr) gate->judge(model, {test_executor, test ? test->given_request : data->request()});
  }
  result.test = std::move(scored.scores);
  const bool knows_all_labels = result.test.rows == test_rows.totals().rows.of(Side::kTest);
  result.train_rows = dataset.totals().rows.training();
  result.skipped_rows = dataset.skipped_rows() + (test ? test_rows.skipped_rows() : 0) +
                        test_rows.totals().rows.of(Side::kTest) - result.test.rows;
  if (result.test.rows == 0 && !model.target.is_supervised()) {
    result.test = score_rows(data->executor(), model, {.training = TrainingRows::kAll}).scores;
    result.test.rows = 0;
  }
  result.cache = job.cache_report({&dataset, test ? &test_rows : nullptr});
  result.query = data->input().query_report();
  result.table = data->report();
  return {gate != nullptr && gate->kept() ? TrainedModel() : std::move(trained), knows_all_labels};
}

/// Returns the options of the same job with no row held out.
TrainOptions on_all_rows(TrainOptions options) {
  if (!options.test.empty() && !options.query.sql.empty() && options.data.empty()) {
    throw Error(ErrorKind::kUsage, "bad_option", "[--refit] cannot add the files of [--test] to a query's rows"_msg,
                "Have the query give all rows, and choose the test rows with [--test-where]."_msg);
  }
  std::ranges::move(std::exchange(options.test, {}), std::back_inserter(options.data));
  options.test_where.clear();
  options.split_random |= options.stratify;
  options.stratify = false;
  options.refit = false;
  options.folds = 0;
  options.split = 0;
  return options;
}

/// Makes the refit keep the scored model's task and positive class. More rows may add a class, but must not otherwise
/// change what is predicted.
void keep_target(const ScoredModel& scored, TrainOptions& refit) {
  const Target& target = scored.trained.model->target;
  if (target.task == Task::kRegression) refit.task = target.task;
  refit.classifies = has_classes(target.task) && !refit.task;
  if (target.task == Task::kBinary && scored.knows_all_labels) refit.positive = target.labels[1];
}

/// What a refitted model takes over from the one that had test rows.
class ScoredRun {
 public:
  explicit ScoredRun(Model& model)
      : labels_(model.target.labels), predictions_(model.profile.predictions), origin_(latest_origin(model)) {}

  void hand_over(Model& refitted) const {
    refitted.record.options["refit"] = "yes";
    if (labels_ == refitted.target.labels) refitted.profile.predictions = predictions_;
    TrainingOrigin& origin = latest_origin(refitted);
    origin.command = origin_.command;
    origin.split_by = origin_.split_by;
    origin.split_column = origin_.split_column;
    origin.test_from = origin_.test_from;
  }

 private:
  static TrainingOrigin& latest_origin(Model& model) {
    History& history = model.record.history;
    return (history.last_update ? history.last_update : history.first_run).value();
  }

  std::vector<std::string> labels_;
  std::optional<ValueProfile> predictions_;
  TrainingOrigin origin_;
};

/// Puts the scores into the model's record. A small update's few test rows would say less than the earlier scores do.
void record_scores(const Scores& test, bool is_small_step, TrainingRecord& record) {
  constexpr uint64_t kEnoughRows = 1000;
  const uint64_t earlier_rows = record.scored_rows > 0 ? record.scored_rows : kEnoughRows;
  if (is_small_step && !record.metrics.empty() && test.rows < std::min(kEnoughRows, earlier_rows)) {
    ++record.updates_since_scores;
    return;
  }
  record.metrics = test.metrics;
  record.baseline = test.baseline;
  record.error_bars = test.error_bars;
  record.scored_rows = test.rows;
  record.updates_since_scores = 0;
}

void describe_model(ModelHandle handle, const std::string& output, TrainResult& result) {
  const Model& model = *handle;
  result.target = model.target_report();
  result.model = model.report(display_name(output));
  for (const Column& input : model.transforms.inputs) {
    if (input.name != model.target.exposure) result.features.emplace_back(input.name, type_name(input.type));
  }
  result.updates = model.record.updates;
  result.importance = model.record.importance;
  result.effects = model.record.effects;
  result.history = model.record.history;
  result.trained = std::move(handle);
}

TrainResult run_train(const TrainOptions& options, const Observer& observer) {
  check_split_options(options);
  JobFiles files = files_of(options);
  if (!options.output.empty() && !is_url(options.output)) {
    for (const char* ending : {".checkpoint", ".checkpoint-refit"})
      files.outputs.emplace_back("the checkpoint", options.output + ending);
  }
  Job job(options.run, observer, files, true, Job::cluster_of(options.run));
  Context& context = job.context;
  Gate gate(job, options);
  const Model* start = gate.start();
  const Path checkpoint = check_output(context, options);
  const bool is_older = options.resume && has_older_table_choices(checkpoint);
  LearnerSettings settings = read_settings(options, start, is_older);
  context.budget().expect(usual_job_bytes(settings.learner));
  check_report(context, options.report);
  if (options.run.device == DeviceChoice::kCuda && !job.workers && settings.learner->capabilities.uses_gpu)
    job.gpu_session.open();
  TrainOptions refit = options.refit ? on_all_rows(options) : TrainOptions();
  const Path refit_checkpoint = checkpoint.empty() ? "" : checkpoint.string() + "-refit";

  TrainResult result;
  BadRowsFile bad_rows(context, options.read, options.output);
  ScoredModel scored = train_and_score(job, {options, settings, start, checkpoint, is_older}, &gate, &bad_rows, result);
  if (options.refit && !gate.kept() && result.test.rows > 0) {
    TrainResult::Refit& summary = result.refit.emplace(0, scored.trained.model->digest().hex());
    if (start == nullptr && !is_older) keep_target(scored, refit);
    const ScoredRun first_run(*scored.trained.model);
    scored = {};
    refit.resume = options.resume && stamp_of(refit_checkpoint);
    const auto chosen = std::ranges::find(result.search, true, &CandidateReport::chosen);
    if (chosen != result.search.end()) settings.candidates = {settings.candidates[chosen - result.search.begin()]};
    TrainResult second;
    scored = train_and_score(job, {refit, settings, start, refit_checkpoint, is_older}, nullptr, nullptr, second);
    summary.rows = second.train_rows;
    first_run.hand_over(*scored.trained.model);
  }
  result.replacement = gate.replacement();
  if (!gate.kept()) {
    record_scores(result.test, start != nullptr && !takes_full_step(options), scored.trained.model->record);
  } else if (const std::optional<Comparison>& comparison = result.replacement.value().comparison) {
    result.test = comparison->old_scores;
  }
  const ModelHandle model = gate.kept() ? gate.kept() : std::move(scored.trained.model);
  bad_rows.commit();
  if (!options.output.empty()) {
    if (!gate.leaves_output()) context.timed("save", [&] { save_model(context, *model, options.output); });
    remove_checkpoint(checkpoint);
    remove_checkpoint(refit_checkpoint);
  }

  describe_model(model, options.output, result);
  result.skipped_rows += bad_rows.count();
  result.run = job.report();
  save_report(context, options.report, [&] { return to_page(to_html(result)); });
  return result;
}

}  // namespace

TrainResult train(const TrainOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_train(options, observer); });
}

void add_train_options(OptionList& list, TrainOptions& options) {
  add_data_argument(list, options.data);
  add_model_output(list, options.output);
  list.flag("replace-if-better", options.replace_if_better,
            "Keep the model at -o, and exit with 5, if the new one is worse on the test rows");
  add_report(list, options.report);
  add_target(list, options);
  add_crosses(list, options.crosses);
  add_query(list, options.query);
  add_split(list, options);
  list.flag("refit", options.refit, "Score on the test rows, and then save a model that is trained on all rows")
      .tagged(kChangesModelIndirectly);
  list.number<uint32_t>("folds", "N", options.folds, 2, 100,
                        "Also score over N folds of the training rows: rolling ones under a split by time")
      .tagged(kUntagged);
  list.text("gap", "TIME", options.gap,
            "In rolling folds, leave this long between a model's rows and those it is scored on, such as 7d")
      .of_type(Option::Type::kNumberOrText)
      .tagged(kUntagged);
  add_learning(list, options);
  add_reading(list, options.read);
  add_resources(list, options.run);
}

std::vector<Option> train_schema(TrainOptions& options) {
  OptionList list;
  add_train_options(list, options);
  return list.take();
}

std::map<std::string, std::string> recorded_options(const TrainOptions& options) {
  TrainOptions given = options;
  TrainOptions defaults;
  const std::vector<Option> default_schema = train_schema(defaults);
  std::map<std::string, std::string> record;
  for (size_t i = 0; const Option& option : train_schema(given)) {
    const bool is_default = option.get() == default_schema[i++].get();
    if (option.has_tag(kAlwaysRecorded) || (option.has_tag(kRecorded) && !is_default))
      record[option.name] = option.get();
  }
  return record;
}

std::map<std::string, Digest> option_identity(const TrainOptions& options) {
  TrainOptions given = options;
  std::map<std::string, Digest> identity;
  for (const Option& option : train_schema(given)) {
    if (option.has_tag(kChangesModel)) identity["--" + option.name] = digest_of(option.get());
  }
  return identity;
}

Command train_command() {
  return make_command({.name = "train",
                       .summary = "Train a model, and score it on held-out rows",
                       .example = "headrace train 'clicks/*.parquet' --target label --memory 512MiB -o model.hrm",
                       .runs_on_cluster = true},
                      add_train_options, train);
}

}  // namespace headrace
