#include "learners/trees/tree_trainer.h"

#include "learners/trees/team.h"

namespace headrace {

TreeResult train_trees(Context& context, const TreeJob& job, const TreeOptions& options,
                       const CheckpointPlan& checkpoints) {
  Boosting progress{job.problem.start != nullptr ? job.problem.start->forest : Forest{job.problem.prior_margins()}};
  Checkpointer checkpointer(context, checkpoints);
  if (checkpointer.can_resume())
    progress = deserialise<Boosting>(load_checkpoint_bytes(checkpoints.path, checkpoints.job));
  const auto save = [&] {
    Bytes bytes = serialise(progress);
    checkpointer.save({progress.rounds, 0}, {bytes});
  };

  try {
    (job.dataset.spread() != nullptr ? boost_on_cluster : boost)(context, job, options, progress, [&] {
      if (checkpointer.is_due()) save();
    });
  } catch (const Error& error) {
    if (progress.rounds > 0 && (error.kind() == ErrorKind::kInterrupted || error.code() == "worker_lost")) save();
    throw;
  }
  if (checkpoints.saves_at_end) save();
  progress.forest.keep_rounds(progress.best_rounds);
  if (progress.best_rounds == 0 ||
      !std::ranges::all_of(progress.forest.nodes, [](const TreeNode& node) { return std::isfinite(node.value); }))
    throw diverged();
  return {{.kind = ModelKind::kTrees, .forest = std::move(progress.forest)}, progress.rounds};
}

}  // namespace headrace
