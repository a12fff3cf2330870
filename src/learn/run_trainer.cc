#include "learn/run_trainer.h"

#include "base/text.h"

namespace headrace {

uint64_t run_trainer(Context& context, Scan& scan, Trainer& trainer, const CheckpointPlan& checkpoints) {
  Cursor cursor;
  if (checkpoints.resume && stamp_of(checkpoints.path)) {
    cursor = load_checkpoint(checkpoints.path, checkpoints.job, trainer);
  } else if (checkpoints.resume) {
    context.warn("no_checkpoint", formatted("there is no checkpoint at {}, so training starts from the beginning",
                                            printable(checkpoints.path.string())));
  }
  Stopwatch since_saved;
  const auto save = [&] {
    try {
      context.timed("checkpoint",
                    [&] { save_checkpoint(context, checkpoints.path, checkpoints.job, cursor, trainer); });
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      context.warn("checkpoint_failed", formatted("training goes on without saving a checkpoint to {}, which failed",
                                                  printable(checkpoints.path.string())));
    }
    since_saved = {};
  };

  bool between_windows = true;
  try {
    while (const std::optional<Pass> pass = trainer.pass()) {
      scan.run(*pass, cursor.windows, [&](const Features& window, uint64_t windows_done) {
        between_windows = false;
        context.timed("learn", [&] { trainer.consume(window); });
        between_windows = true;
        cursor.windows = windows_done;
        if (since_saved.seconds() >= checkpoints.every_seconds) save();
      });
      context.timed("learn", [&] { trainer.finish_pass(); });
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
