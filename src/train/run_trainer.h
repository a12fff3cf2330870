#pragma once

#include "train/checkpoint.h"

namespace headrace {

struct CheckpointPlan {
  Path path;  ///< Empty for no checkpoints.
  JobIdentity job;
  double every_seconds = 0;
  bool resume = false;
  bool saves_at_end = false;  ///< For a job that has more to do.
  uint64_t version = kCheckpointVersion;
};

/// Saves checkpoints when they are due. One that fails gets a warning, and training goes on.
class Checkpointer {
 public:
  Checkpointer(Context& context, const CheckpointPlan& plan) : context_(context), plan_(plan) {}

  /// Whether to resume. Warns if that was asked for, and there is nothing to resume from.
  [[nodiscard]] bool can_resume();
  [[nodiscard]] bool is_due() const { return !plan_.path.empty() && since_saved_.seconds() >= plan_.every_seconds; }
  void save(Cursor cursor, const StateRegions& regions);

 private:
  Context& context_;
  const CheckpointPlan& plan_;
  Stopwatch since_saved_;
};

/// Runs a step that changes the trainer, and that ends that many of the pass's steps.
using StepRunner = std::function<void(uint64_t steps_done, const std::function<void()>& change)>;
/// Makes a pass but for the steps that are done.
using PassMaker = std::function<void(const Pass&, uint64_t steps_done, const StepRunner&)>;

/// What `run_trainer` and `run_replicas` share.
uint64_t run_passes(Context& context, Trainer& trainer, const CheckpointPlan& checkpoints, const PassMaker& make_pass);

/// Gives `trainer` the passes that it asks for, saving its state between windows now and then, and when interrupted.
/// Returns the number of passes.
uint64_t run_trainer(Context& context, Scan& scan, Trainer& trainer, const CheckpointPlan& checkpoints);

/// Runs trainers side by side: all that ask for the same pass share it. Each ends as it would alone.
uint64_t run_trainers(Context& context, Scan& scan, std::span<const std::unique_ptr<Trainer>> trainers);

}  // namespace headrace
