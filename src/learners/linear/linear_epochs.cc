#include "learners/linear/linear_epochs.h"

#include <cstddef>
#include <cstdint>
#include <optional>

namespace headrace {

using Step = EpochSchedule::Step;

EpochTrainer::EpochTrainer(const Workspace& workspace, const TrainSpec& spec)
    : LinearTrainer(workspace, spec),
      // A small validation set is noisy, and passes over a small table are cheap.
      schedule_(epochs_, rows_, rows_.training() < 1'000'000 ? 2 : 0),
      best_(schedule_.step() == Step::kTrainOnFit ? weights_.size() : 0) {}

std::optional<Pass> EpochTrainer::pass() const { return schedule_.pass(seed_, epochs_); }

void EpochTrainer::consume(const Features& window) {
  if (schedule_.step() == Step::kValidate) {
    measure(window, schedule_.loss());
  } else if (schedule_.step() == Step::kTrainOnAll) {
    descend(window, rows_.training() * schedule_.max_epochs());
  } else {
    descend(window, std::nullopt);
  }
}

void EpochTrainer::finish_pass() {
  penalise();
  if (curve_ != nullptr && schedule_.step() == Step::kValidate)
    curve_->add_validation(schedule_.loss(), rows_.of(Side::kValidation));
  const EpochSchedule::Action action = schedule_.finish_pass();
  context_.pool().for_each_range(best_.size(), kWeightsForTask, [&](size_t first, size_t count) {
    if (action == EpochSchedule::Action::kKeepAsBest) {
      for (size_t i = first; i < first + count; ++i) best_[i] = weights_[i].value;
    } else if (action == EpochSchedule::Action::kRestoreBest) {
      for (size_t i = first; i < first + count; ++i) weights_[i].value = best_[i];
    }
  });
  if (schedule_.step() >= Step::kTrainOnValidation) best_ = {};
}

TrainerState EpochTrainer::state() { return replica_state().array("best_weights", best_); }

TrainerState EpochTrainer::replica_state() { return shared_state().value("schedule", schedule_); }

Contribution EpochTrainer::contribution(const Replica& /*replica*/, const Parts& start) {
  if (descends()) return descent_since(start);
  return {.sums = {schedule_.loss()}};
}

void EpochTrainer::absorb(const Contribution& sum, uint64_t rows) {
  if (descends()) {
    absorb_descent(sum, rows);
  } else {
    schedule_.loss() += sum.sums.front();  // A validation pass contributes only its loss.
  }
}

}  // namespace headrace
