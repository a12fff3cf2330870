#include "advise/cost_estimate.h"

#include <numeric>

#include "train/ensemble.h"
#include "train/fit.h"
#include "train/round_training.h"

namespace headrace {
namespace {

/// An estimate learns from its sample for about this long.
constexpr double kMaxEstimateSeconds = 3;
/// A network with more weights than this in its layers would take minutes for its first window.
constexpr uint64_t kMaxTriedWeights = 1U << 23;

/// What a trainer got done in a short trial.
struct TrialRun {
  uint64_t rows = 0;
  double seconds = 0;
  double fixed_seconds = 0;  ///< The part of `seconds` that does not grow with the rows.
  bool is_finished = false;
};

TrialRun run_for_a_moment(Context& context, Scan& scan, Trainer& trainer) {
  struct OutOfTime : std::exception {};
  TrialRun run;
  const Stopwatch watch;
  try {
    while (const std::optional<Pass> pass = trainer.pass()) {
      scan.run(*pass, 0, [&](const Features& window, uint64_t) {
        if (watch.seconds() > kMaxEstimateSeconds && run.rows > 0 && trainer.round_training() == nullptr)
          throw OutOfTime();
        if (trainer.wants_more_rows()) context.timed("learn", [&] { trainer.consume(window); });
        run.rows += window.rows;
      });
      const Stopwatch finishing;
      context.timed("learn", [&] { trainer.finish_pass(); });
      run.fixed_seconds += finishing.seconds();
    }
    run.is_finished = true;
  } catch (const OutOfTime&) {
    run.is_finished = false;
  }
  run.seconds = watch.seconds();
  return run;
}

/// Adds the rounds that follow the passes of a trainer that keeps its rows.
void add_rounds(Context& context, RoundTraining& training, CostEstimate& cost) {
  constexpr uint64_t kMinRounds = 3;
  training.finish_passes();
  context.timed("learn", [&] { training.run_round(); });  // The first may only prepare the others.
  const Stopwatch watch;
  while (!training.is_finished() && (watch.seconds() < kMaxEstimateSeconds || training.rounds() < kMinRounds))
    context.timed("learn", [&] { training.run_round(); });
  const RoundForecast forecast = training.forecast();
  cost.round_seconds = watch.seconds() * forecast.rows / std::max(forecast.rows_done, 1.0);
  cost.seconds += cost.round_seconds;
  cost.passes = forecast.rounds;
  cost.is_guessed = forecast.is_guessed;
  cost.kept_bytes = forecast.kept_bytes;
  training.forget_rows();
}

CostEstimate estimate_passes(const Workspace& workspace, Dataset& sample, const TrainSpec& spec, double scale) {
  Context& context = workspace.context;
  const Problem& problem = spec.problem;
  CostEstimate cost{.memory = spec.learner->memory(problem), .gpu_bytes = spec.gpu_bytes()};
  context.budget().expect_more(Scan::bytes(sample, problem.shape) + cost.memory.total());
  Scan scan(context, sample, *spec.transforms, spec.labels);
  const std::unique_ptr<Trainer> trainer = spec.make_trainer(workspace);
  cost.rereads = trainer->repeats() || !problem.target.is_supervised();

  const TrialRun run = run_for_a_moment(context, scan, *trainer);
  const double passes_done = static_cast<double>(run.rows) / static_cast<double>(sample.totals().rows.training());
  cost.pass_seconds = (run.seconds - run.fixed_seconds) / passes_done * scale;
  cost.is_guessed = !run.is_finished && !problem.epochs;
  if (run.is_finished) {
    cost.passes = passes_done;
  } else {
    cost.passes = problem.epochs ? *problem.epochs : std::max(1.2 * passes_done, spec.learner->usual_passes(problem));
    if (problem.max_epochs) cost.passes = std::min<double>(cost.passes, *problem.max_epochs);
  }
  cost.seconds = run.fixed_seconds + cost.passes * cost.pass_seconds;
  if (RoundTraining* training = trainer->round_training()) add_rounds(context, *training, cost);
  cost.resident_bytes = context.profiler().measure(context.seconds()).resident_bytes + cost.memory.parameters / 2;
  return cost;
}

CostEstimate estimate_fit(Context& context, Dataset& sample, const TrainSpec& spec, double scale) {
  const Learner& learner = *spec.learner;
  MemoryBudget& budget = context.budget();

  const uint64_t reserved_before = budget.limit() - budget.available();
  const std::optional<NetworkSize> network = learner.network_size(spec.problem);
  CostEstimate cost{.seconds = NAN, .memory = learner.memory(spec.problem), .gpu_bytes = spec.gpu_bytes()};
  const bool is_too_large =
      network && (cost.memory.total() + Scan::bytes(sample, spec.problem.shape) > budget.available() ||
                  std::reduce(network->layer_weights.begin(), network->layer_weights.end()) > kMaxTriedWeights);
  if (is_too_large) {
    cost.resident_bytes = reserved_before + cost.memory.total();
  } else {
    cost = estimate_passes({context}, sample, spec, scale);
  }
  cost.network = network;
  if (!learner.capabilities.uses_gpu) cost.gpu_bytes = 0;
  cost.reserved_bytes = reserved_before + Scan::bytes(sample, spec.problem.shape) + cost.memory.total();
  return cost;
}

/// The members are trained one after another, so their times add up, and the one that needs most sets the memory.
CostEstimate estimate_ensemble(Context& context, Dataset& sample, const TrainSpec& spec, const ModelSpec& model,
                               double scale) {
  const EnsemblePlan plan = spec.learner->ensemble()->plan(spec, model, sample.rule());
  CostEstimate total;
  uint64_t finished_bytes = 0;
  for (const MemberPlan& member : plan.members) {
    const ModelSpec own = member_model_spec(model, member.learner->model.features);
    const CostEstimate cost = estimate_fit(context, sample, member_train_spec(spec, member, own), scale);
    total.seconds += plan.repeats * cost.seconds;
    total.round_seconds += plan.repeats * cost.round_seconds;
    total.pass_seconds += cost.pass_seconds;
    total.passes += plan.repeats;
    total.is_guessed |= cost.is_guessed;
    total.rereads |= cost.rereads;
    total.kept_bytes = std::max(total.kept_bytes, cost.kept_bytes);
    total.gpu_bytes = std::max(total.gpu_bytes, cost.gpu_bytes);
    total.resident_bytes = std::max(total.resident_bytes, cost.resident_bytes + finished_bytes);
    if (cost.reserved_bytes + finished_bytes > total.reserved_bytes) {
      total.reserved_bytes = cost.reserved_bytes + finished_bytes;
      total.memory = cost.memory;
    }
    finished_bytes += plan.repeats * cost.memory.parameters / 2;
  }
  return total;
}

}  // namespace

CostEstimate estimate_cost(Job& job, Dataset& sample, const ModelSpec& model, const TrainOptions& options,
                           const LearnerSettings& settings, double scale) {
  const Learner& learner = *settings.learner;
  const double learned_scale = scale * options.sample;
  TrainSpec spec = plain_train_spec(learner, model, sample, options);
  for (uint64_t& rows : spec.problem.rows.sides) rows = std::llround(static_cast<double>(rows) * learned_scale);
  spec.problem.params = settings.candidates[0].params;
  learner.settle_params(model.transforms, spec.problem);

  if (learner.ensemble() != nullptr) return estimate_ensemble(job.context, sample, spec, model, learned_scale);
  return estimate_fit(job.context, sample, spec, learned_scale);
}

}  // namespace headrace
