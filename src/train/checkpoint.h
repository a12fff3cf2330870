// Saves a trainer's state to a checkpoint file, and resumes training from one.
#pragma once

#include <optional>
#include <string>

#include "model/checkpoint_header.h"
#include "runtime/context.h"
#include "train/trainer_state.h"

namespace headrace {

/// Where and when a job saves its trainer's state.
struct CheckpointPlan {
  Path path;  ///< The path is empty if the job saves no checkpoints.
  std::string learner;
  JobIdentity job;
  /// The job's digests as an older version computed them. It is set only when resuming that version's checkpoint.
  std::optional<JobIdentity> older_job;
  double every_seconds = 0;
  bool resume = false;
  bool saves_at_end = false;  ///< Save when training ends too, because the job has more to do.
  /// If it is set, it gives what the job finished before this trainer began. Every checkpoint holds that too.
  std::function<Parts()> finished_work;
};

/// Whether the file is a checkpoint of version 1, or comes from a job that has resumed one. Such a job must read and
/// split its table as that version did.
[[nodiscard]] bool has_older_table_choices(const Path& path);
/// Removes the checkpoint, and any draft left by a run that was killed while saving.
void remove_checkpoint(const Path& path);

/// Restores a trainer's state, and saves it when that is due.
class Checkpointer {
 public:
  Checkpointer(Context& context, const CheckpointPlan& plan) : context_(context), plan_(plan) {}

  /// Returns where to go on from, which is the start unless the plan is to resume. Warns if there is nothing to resume
  /// from. Throws an Error if the checkpoint is damaged, newer, or of another job.
  [[nodiscard]] Cursor resume(const TrainerState& state);
  /// Works like `resume`, but hands the checkpoint's `finished_work` to `take`, which may throw Corrupt.
  void resume_finished_work(const std::function<void(const Parts&)>& take);
  [[nodiscard]] bool is_due() const { return !plan_.path.empty() && since_saved_.seconds() >= plan_.every_seconds; }
  /// If the checkpoint cannot be written, this warns, and training goes on.
  void save(Cursor cursor, const TrainerState& state);

 private:
  Context& context_;
  const CheckpointPlan& plan_;
  Stopwatch since_saved_;
};

}  // namespace headrace
