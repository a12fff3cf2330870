#include "train/local_executor.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "base/text.h"
#include "train/run_trainer.h"

namespace headrace {

void LocalExecutor::with_device(std::span<const TrainSpec> specs, const std::function<void()>& learn) {
  const Learner& learner = *specs[0].learner;
  const Problem& problem = specs[0].problem;
  if (learner.capabilities.uses_gpu && problem.cpu_only_option() == nullptr) {
    const auto cells = static_cast<double>(problem.rows.training() * problem.shape.row_words());
    LearningCost cost{.cells = learner.costs.cell_work * cells};
    for (const TrainSpec& spec : specs) {
      cost.gpu_bytes += spec.gpu_bytes();
      // The model that results, and any that it starts from, are no larger than the trainer.
      cost.host_bytes = std::max(cost.host_bytes, Scan::bytes(*dataset_, problem.shape) + 2 * spec.trainer_bytes());
    }
    gpu_.open_if_worthwhile(cost);
  } else if (problem.wants_gpu) {
    const std::string option =
        learner.capabilities.uses_gpu ? problem.cpu_only_option() : formatted("[--model {}]"_msg, learner.name());
    context_.warn("gpu_unused", formatted("training stays on the CPU, since {} has no GPU version", option));
  }
  gpu_.run_with_cpu_fallback(learn);
}

FinishedTrainers LocalExecutor::train(const TrainSpec& spec, const CheckpointPlan& checkpoints) {
  FinishedTrainers result;
  context_.budget().expect_more(Scan::bytes(*dataset_, spec.problem.shape) + spec.trainer_bytes());
  std::optional<Scan> scan(std::in_place, context_, *dataset_, *spec.transforms, spec.labels);
  if (spec.problem.holds_out_validation) scan->hold_out_validation();
  Trainer& trainer = *result.trainers.emplace_back(spec.make_trainer(workspace()));
  expect_passes(trainer.repeats());
  RoundTraining* rounds = trainer.round_training();
  if (rounds == nullptr) {
    result.passes = run_trainer(context_, *scan, trainer, checkpoints);
    return result;
  }
  const auto keep_rows = [&] {
    rounds->start_passes();
    run_trainer(context_, *scan, trainer, {});
    scan.reset();
    rounds->finish_passes();
    dataset_->pause_reading();
  };
  result.passes = run_rounds(context_, trainer, checkpoints, keep_rows,
                             [&] { context_.timed("learn", [&] { rounds->run_round(); }); });
  rounds->forget_rows();
  dataset_->resume_reading();
  return result;
}

FinishedTrainers LocalExecutor::train_together(std::span<const TrainSpec> specs) {
  constexpr uint64_t kSpareBytes = 32 * kMiB;
  const TrainSpec& first = specs[0];
  if (first.learner->capabilities.keeps_rows) return train(first, {});
  context_.budget().expect_more(Scan::bytes(*dataset_, first.problem.shape) + 2 * first.trainer_bytes());
  dataset_->store().memory().clear();
  Scan scan(context_, *dataset_, *first.transforms, first.labels);
  if (first.problem.holds_out_validation) scan.hold_out_validation();
  FinishedTrainers result;
  for (const TrainSpec& spec : specs) {
    const bool has_room = context_.budget().available() >= spec.trainer_bytes() + kSpareBytes;
    if (!result.trainers.empty() && !has_room) break;
    result.trainers.push_back(spec.make_trainer(workspace()));
  }
  expect_passes(true);
  result.passes = run_trainers(context_, scan, result.trainers);
  return result;
}

// Blocks that are read only once would fill the memory tier and the GPU for nothing.
void LocalExecutor::expect_passes(bool repeats) {
  if (repeats) dataset_->expect_passes();
  if (Gpu* gpu = gpu_.gpu()) gpu->tier().admits = repeats;
}

}  // namespace headrace
