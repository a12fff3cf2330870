#include "train/run_trainer.h"

#include "base/text.h"
#include "gpu/gpu.h"

namespace headrace {

void Trainer::copy_to_host() {
  if (DeviceState* lent = device_state()) lent->copy_to_host();
}

bool Checkpointer::can_resume() {
  if (!plan_.resume || stamp_of(plan_.path)) return plan_.resume;
  context_.warn("no_checkpoint", formatted("there is no checkpoint at {}, so training starts from the beginning",
                                           printable(plan_.path.string())));
  return false;
}

void Checkpointer::save(Cursor cursor, const StateRegions& regions) {
  if (plan_.path.empty()) return;
  try {
    context_.timed("checkpoint",
                   [&] { save_checkpoint(context_, plan_.path, plan_.version, plan_.job, cursor, regions); });
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    context_.warn("checkpoint_failed", formatted("training goes on without saving a checkpoint to {}, which failed",
                                                 printable(plan_.path.string())));
  }
  since_saved_ = {};
}

uint64_t run_trainers(Context& context, Scan& scan, std::span<const std::unique_ptr<Trainer>> trainers) {
  for (uint64_t passes = 0;; ++passes) {
    std::optional<Pass> shared;
    std::vector<Trainer*> sharing;
    for (const auto& trainer : trainers) {
      const std::optional<Pass> pass = trainer->pass();
      if (!shared) shared = pass;
      if (pass && pass->rows == shared->rows && pass->shuffle_seed == shared->shuffle_seed)
        sharing.push_back(trainer.get());
    }
    if (!shared) return passes;
    scan.run(sharing.front()->placed(*shared), 0, [&](const Features& window, uint64_t) {
      for (Trainer* trainer : sharing) context.timed("learn", [&] { trainer->consume(window); });
    });
    for (Trainer* trainer : sharing)
      context.timed("learn", [&] {
        trainer->copy_to_host();
        trainer->finish_pass();
      });
  }
}

uint64_t run_trainer(Context& context, Scan& scan, Trainer& trainer, const CheckpointPlan& checkpoints) {
  return run_passes(
      context, trainer, checkpoints, [&](const Pass& pass, uint64_t windows_done, const StepRunner& step) {
        scan.run(trainer.placed(pass), windows_done,
                 [&](const Features& window, uint64_t done) { step(done, [&] { trainer.consume(window); }); });
      });
}

uint64_t run_passes(Context& context, Trainer& trainer, const CheckpointPlan& checkpoints, const PassMaker& make_pass) {
  Checkpointer checkpointer(context, checkpoints);
  Cursor cursor =
      checkpointer.can_resume() ? load_checkpoint(checkpoints.path, checkpoints.job, trainer.state()) : Cursor();
  const auto save = [&] {
    trainer.copy_to_host();
    checkpointer.save(cursor, trainer.state());
  };

  bool between_windows = true;
  try {
    while (const std::optional<Pass> pass = trainer.pass()) {
      make_pass(*pass, cursor.windows, [&](uint64_t windows_done, const std::function<void()>& change) {
        between_windows = false;
        context.timed("learn", change);
        between_windows = true;
        cursor.windows = windows_done;
        if (checkpointer.is_due()) save();
      });
      between_windows = false;
      context.timed("learn", [&] {
        trainer.copy_to_host();
        trainer.finish_pass();
      });
      between_windows = true;
      cursor = {cursor.passes + 1, 0};
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted && between_windows) save();
    throw;
  }
  if (checkpoints.saves_at_end) save();
  return cursor.passes;
}

}  // namespace headrace
