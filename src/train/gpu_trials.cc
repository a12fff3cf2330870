#include "train/gpu_trials.h"

#include <cmath>

#include "base/random.h"
#include "data/made_table.h"
#include "gpu/host_reference.h"
#include "gpu/session/self_check.h"
#include "loss/labels.h"
#include "model/block_scorer.h"
#include "prep/fit_transforms.h"
#include "train/fit.h"

namespace headrace {
namespace {

constexpr size_t kTrialRows = 256;
/// A trial reserves for the worst case, and uses a few MiB, which kCudaHostBytes covers.
constexpr uint64_t kTrialBudget = kGiB;
constexpr size_t kFirstTrialFeature = 3;

/// The rows lie in three clusters that are far apart, so that rounding moves none of them to another.
void make_trial_row(uint64_t bits, Batch& batch) {
  Random random(bits);
  const uint32_t kind = random.below(3);
  const uint32_t word = random.below(400);
  const double x = 4 * kind + random.unit();
  const double signal = x / 4 + (word % 2) + random.unit();
  auto column = batch.columns.begin();
  for (const double number :
       {signal, signal > 2 ? 1.0 : 0.0, std::min(std::floor(signal), 2.0), x, x * x + random.unit()})
    (column++)->numbers.push_back(canonical_number(number));
  (column++)->hashes.push_back(mix32(kind + 1));
  column->push_value(mix32(word + 1), 1);
  column->push_value(mix32(1000 + word % 2), 1);
  column->push_value(mix32(2000 + random.below(400)), 1);
  column->end_cell();
}

const char* trial_target(Task task) {
  if (task == Task::kRegression) return "amount";
  return task == Task::kBinary ? "flag" : "grade";
}

class TrialRunner {
 public:
  TrialRunner(Context& context, const Table& table, const Learner& learner, const GpuTrial& trial)
      : context_(context),
        learner_(learner),
        trial_(trial),
        store_(context, {}, {}),
        dataset_(context, store_, table, {.target = learner.model.needs_target() ? trial_target(trial.task) : ""}) {
    const Schema& schema = table.schema();
    if (learner.model.needs_target()) {
      const LabelColumn labels{table, find_column(schema, dataset_.rule().target).value(), dataset_.summary()};
      spec_.target = fit_target(labels, dataset_.totals().label, {.task = trial.task});
      spec_.loss = trial.loss.empty() ? default_loss(trial.task) : find_loss(trial.loss);
      fit_label_coding(*spec_.loss, labels, dataset_.rule(), dataset_.totals().label, spec_.target);
    } else {
      spec_.target.task = learner.model.unsupervised_task.value();
    }
    TransformOptions wanted{.hashed_slots = 2048, .style = learner.model.features};
    for (size_t c = kFirstTrialFeature; c < schema.size(); ++c) wanted.candidates.push_back(c);
    TableReport report;
    spec_.transforms = fit_transforms(context, table, dataset_.summary().training, wanted, report);
  }

  /// Learns on `gpu`, and returns the model's outputs for all rows, output after output.
  std::vector<std::vector<float>> outputs_after_learning(Gpu& gpu) {
    constexpr size_t kEarlierRows = 24;
    TrainSpec spec = plain_train_spec(learner_, spec_, dataset_, {.epochs = trial_.epochs});
    spec.problem.params = Params(learner_.name(), learner_.params, trial_.params);
    if (trial_.row_weight != 1) spec.labels.class_weights.assign(spec_.target.keys.size(), trial_.row_weight);
    learner_.settle_params(spec_.transforms, spec.problem);
    Scan scan(context_, dataset_, spec_.transforms, spec.labels);
    const std::unique_ptr<Model> earlier = trial_.is_update ? learn(spec, scan, nullptr, kEarlierRows) : nullptr;
    spec.start = earlier.get();
    spec.problem.is_update = trial_.is_update;
    const std::unique_ptr<Model> model = learn(spec, scan, &gpu, kTrialRows);
    BlockScorer scorer(*model);
    std::vector<std::vector<float>> outputs;
    scan.run({"scoring"}, 0, [&](const Features& rows, uint64_t) {
      const Outputs scored = scorer.score(rows);
      for (size_t k = 0; k < scored.count; ++k) outputs.emplace_back(scored[k], scored[k] + rows.rows);
    });
    return outputs;
  }

 private:
  std::unique_ptr<Model> learn(const TrainSpec& spec, Scan& scan, Gpu* gpu, size_t rows) {
    const std::unique_ptr<Trainer> trainer = spec.make_trainer({context_, gpu});
    while (const std::optional<Pass> pass = trainer->pass()) {
      scan.run(trainer->placed(*pass), 0, [&](const Features& window, uint64_t) {
        trainer->consume(window.slice(0, std::min(rows, window.rows)));
      });
      trainer->copy_to_host();
      trainer->finish_pass();
    }
    return trainer->model(spec_);
  }

  Context& context_;
  const Learner& learner_;
  const GpuTrial& trial_;
  Store store_;
  Dataset dataset_;
  ModelSpec spec_;
};

/// Returns whether the root of the mean squared difference is at most `tolerance` standard deviations of `wanted`.
bool outputs_agree(const std::vector<float>& found, const std::vector<float>& wanted, double tolerance) {
  double squares = 0;
  for (size_t r = 0; r < wanted.size(); ++r) squares += std::pow(found[r] - wanted[r], 2);
  return squares <= tolerance * tolerance * Moments::of(std::vector<double>(wanted.begin(), wanted.end())).squares;
}

}  // namespace

void check_learning(Gpu& gpu, const std::vector<Path>& scratch_folders) {
  using enum ColumnType;
  MadeTable table({{"amount", kFloat},
                   {"flag", kInteger},
                   {"grade", kInteger},
                   {"u", kFloat},
                   {"v", kFloat},
                   {"w", kString},
                   {"words", kText}},
                  1, make_trial_row);
  table.rows = kTrialRows;
  Context context({.memory = kTrialBudget, .scratch_folders = scratch_folders});
  Gpu reference(make_host_reference(), gpu.pool().limit(), context.budget());
  for (const Learner* learner : learners()) {
    for (const GpuTrial& trial : learner->gpu_trials) {
      TrialRunner runner(context, table, *learner, trial);
      const std::vector<std::vector<float>> wanted = runner.outputs_after_learning(reference);
      const auto agree = [&](const auto& a, const auto& b) { return outputs_agree(a, b, trial.tolerance); };
      try {
        if (std::ranges::equal(runner.outputs_after_learning(gpu), wanted, agree)) continue;
      } catch (const Error& error) {
        // Wrong numbers may also show as a fault in the data, or as a model that diverges.
        if (error.kind() != ErrorKind::kData && error.code() != diverged().code()) throw;
      }
      throw failed_self_check(gpu, formatted("weights for [--model {}]"_msg, learner->name()));
    }
  }
}

}  // namespace headrace
