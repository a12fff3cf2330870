#include "train/train_model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/text.h"
#include "migration/checkpoint.h"
#include "runtime/errors.h"
#include "train/balance.h"
#include "train/calibrate.h"
#include "train/epoch_schedule.h"
#include "train/fit.h"
#include "train/search.h"
#include "train/standardise.h"

namespace headrace {
namespace {

void check_options_suit_task(const TrainRequest& request, Task task) {
  if (request.settings.threshold && task != Task::kBinary)
    throw bad_option("[--threshold] is for binary tasks"_msg, "Leave it out.");
  if (request.options.balance != Balance::kNone && !has_classes(task))
    throw bad_option(formatted("[--balance] is for classes, and this is a {}"_msg,
                               task == Task::kRanking ? "ranking" : "regression"),
                     "Leave it out, or weigh rows with [--weight]."_msg);
}

void require_validation_rows(const RowCounts& rows, const char* choice) {
  constexpr uint64_t kMinRows = 5;
  if (std::min(rows.of(Side::kValidation), rows.of(Side::kFit)) >= kMinRows) return;
  throw Error(
      ErrorKind::kData, "no_validation_rows",
      formatted("{} are too few to set some aside for choosing {}", plural(rows.training(), "training row"), choice),
      "Give just one number for it.");
}

CheckpointPlan complete_checkpoint_plan(const TrainRequest& request, const Dataset& dataset,
                                        const SplitRule& whole_rule, const ModelSpec& spec, uint64_t replicas) {
  const Learner& learner = *request.settings.learner;
  const bool has_replicas =
      replicas > 0 && !learner.capabilities.sums_over_all_rows && (replicas > 1 || !learner.capabilities.keeps_rows);
  std::vector<Digest> files;
  for (const TableFile& file : dataset.table().files()) files.push_back(file.key);

  CheckpointPlan plan = request.checkpoints;
  plan.learner = learner.name();
  // An entry that a checkpoint lacks is not compared. So an entry gets a new name whenever its digest is made anew, as
  // when a field is added to what it covers.
  plan.job["the data or how it is read"] = digest_of(files);
  plan.job["the target, weights, exposure, groups or split"] = digest_of(whole_rule, spec.target);
  plan.job["--where or --test-where"] = dataset.marks().digest();
  plan.job["the features"] = digest_of(spec.transforms);
  plan.job["--model"] = digest_of(learner.name());
  plan.job["--loss"] = digest_of(spec.loss);
  plan.job["--scheduler"] = digest_of(has_replicas);
  if (request.has_older_table_choices) {
    plan.older_job = migration::job_identity(request.options, learner.name(), spec, whole_rule,
                                             dataset.marks().digest(), has_replicas);
  }
  return plan;
}

/// Applies --sample and --balance resample.
void sample_rows(Dataset& dataset, double share, const ClassBalance& balance) {
  SplitRule rule = dataset.rule();
  rule.sampling.share = share;
  balance.add_sampling(rule.sampling);
  if (rule.sampling != Sampling()) dataset.resplit(rule);
  if (dataset.totals().rows.training() == 0)
    throw Error(ErrorKind::kData, "no_training_rows", "[--sample] leaves no training row"_msg, "Pass a larger share.");
}

std::vector<TrainSpec> candidate_specs(const TrainSpec& common, const std::vector<Candidate>& candidates) {
  std::vector<TrainSpec> specs(candidates.size(), common);
  for (size_t c = 0; c < specs.size(); ++c) {
    specs[c].problem.params = candidates[c].params;
    common.learner->settle_params(*common.transforms, specs[c].problem);
  }
  return specs;
}

/// Records the facts about training that the profile's verdict needs.
void record_in_profile(Profiler& profiler, const TrainSpec& spec, double sampled_share, uint64_t passes) {
  profiler.raise("passes", static_cast<double>(passes));
  profiler.raise("training_rows", static_cast<double>(spec.problem.rows.training()));
  if (sampled_share < 1) profiler.raise("sampled_share", sampled_share);
  if (spec.learner->model.step == "pass" && !spec.problem.epochs) profiler.raise("stops_by_itself", 1);
  if (spec.learner->ensemble() != nullptr) profiler.raise("effort", 1 + static_cast<double>(spec.problem.effort));
  if (!spec.learner->capabilities.uses_gpu) profiler.raise("cpu_only", 1);
}

/// Searches if there are several candidates, and fits the best.
std::unique_ptr<Model> fit_best(Executor& executor, const std::vector<Candidate>& candidates,
                                const std::vector<TrainSpec>& specs, const ModelSpec& model_spec,
                                const CheckpointPlan& checkpoints, TrainResult& result) {
  size_t best = 0;
  result.search.clear();
  if (specs.size() > 1) {
    const SearchResult found = search(executor, specs, model_spec);
    best = found.best;
    result.passes += found.passes;
    for (size_t c = 0; c < specs.size(); ++c)
      result.search.push_back({candidates[c].given, found.losses[c], c == best});
  }
  FittedModel fitted = fit(executor, specs[best], model_spec, checkpoints);
  result.passes += fitted.passes;
  result.curve = std::move(fitted.curve);
  result.ensemble = std::move(fitted.ensemble);
  if (specs[best].problem.measured_rows > 0)
    calibrate(executor, specs[best], std::move(fitted.measured), *fitted.model);
  for (const auto& [name, value] : candidates[best].given) fitted.model->record.options["param " + name] = value;
  return std::move(fitted.model);
}

}  // namespace

TrainedModel train_model(Executor& executor, const TrainRequest& request, PreparedModel prepared, TrainResult& result) {
  Context& context = executor.context();
  Dataset& dataset = executor.dataset();
  const TrainOptions& options = request.options;
  const LearnerSettings& settings = request.settings;
  const Learner& learner = *settings.learner;
  ModelSpec& model_spec = prepared.spec;
  const bool is_update = prepared.start != nullptr;
  check_options_suit_task(request, model_spec.target.task);

  if (learner.model.features == FeatureStyle::kNumbers && !is_update) {
    dataset.expect_passes();
    standardise_exactly(executor, model_spec.transforms);
    ++result.passes;
  }

  // More than one pass would push the classes that have no rows yet so low that no update could recover them.
  const bool has_empty_classes = model_spec.target.keys.size() > dataset.summary().training.labels.labels.size();
  // Early stopping would judge an update by the new rows alone.
  const bool makes_one_pass = is_update ? !learner.capabilities.stops_updates_early : has_empty_classes;

  const SplitRule whole_rule = dataset.rule();
  const ClassBalance balance(options.balance, dataset, model_spec.target);
  sample_rows(dataset, options.sample, balance);
  const bool is_sampled = dataset.rule() != whole_rule;
  const RowCounts rows = dataset.totals().rows;
  if (is_sampled) result.sampled_rows = rows.training();

  const bool chooses_threshold = settings.threshold && settings.threshold->kind != ThresholdGoal::Kind::kGiven;
  const bool recalibrates = learner.capabilities.needs_recalibration && options.balance != Balance::kNone &&
                            EpochSchedule::can_validate(rows);
  if (chooses_threshold) require_validation_rows(rows, "a threshold");
  if (settings.candidates.size() > 1) require_validation_rows(rows, "among values of [--param]"_msg);

  TrainSpec common = plain_train_spec(learner, model_spec, dataset, options);
  common.labels.class_weights = balance.class_weights();
  common.start = prepared.start.get();
  common.damps_update = is_update && !takes_full_step(options);
  Problem& problem = common.problem;
  problem.target = balance.balanced_target();
  problem.holds_out_validation = chooses_threshold || recalibrates;
  problem.validates_on_latest = std::isfinite(whole_rule.cuts.validation_from);
  problem.is_update = is_update;
  if (model_spec.target.task == Task::kRegression && !request.has_older_table_choices)
    problem.measured_rows = MeasuredRows::kIntervalRows;
  problem.earlier_rows = prepared.earlier_rows;
  problem.replicas = executor.plan_replicas(learner);
  problem.workers_share_bf16 = executor.workers_share_bf16();
  if (makes_one_pass) problem.epochs = options.epochs.value_or(1);
  const std::vector<TrainSpec> specs = candidate_specs(common, settings.candidates);

  const CheckpointPlan checkpoints =
      complete_checkpoint_plan(request, dataset, whole_rule, model_spec, problem.replicas);

  const Reservation start_memory = context.budget().reserve(is_update ? prepared.start->bytes() : 0, "the model");
  if (is_update) balance.apply(*prepared.start);
  TrainedModel trained;
  with_device_for(executor, specs, [&] {
    trained.model = fit_best(executor, settings.candidates, specs, model_spec, checkpoints, result);
  });
  Model& model = *trained.model;
  trained.memory = context.budget().reserve(model.bytes(), "the model");
  balance.undo(model);

  if (is_sampled) dataset.resplit(whole_rule);
  if (recalibrates) match_class_shares(executor, model);
  if (settings.threshold) model.threshold = choose_threshold(executor, model, *settings.threshold);
  record_in_profile(context.profiler(), common, options.sample, result.passes);
  return trained;
}

}  // namespace headrace
