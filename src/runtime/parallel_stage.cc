#include "runtime/parallel_stage.h"

#include <vector>

#include "runtime/os/machine.h"

namespace headrace {

void with_workers(Context& context, const ParallelStage& stage, const std::function<void(unsigned)>& attempt) {
  if (stage.tasks == 0) return;
  const Reservation first = context.budget().reserve(stage.has_first_worker ? 0 : stage.worker_bytes, stage.purpose);
  for (size_t max_workers = stage.tasks;;) {
    const WorkerReservation workers = context.pool().reserve_helpers(max_workers, stage.worker_bytes, stage.purpose);
    const Stopwatch watch;
    try {
      attempt(workers.count);
      context.profiler().note_workers(workers.count, stage.tasks, stage.worker_bytes, watch.seconds());
      return;
    } catch (const Error& error) {
      if (workers.count == 1 || !is_budget_refusal(error)) throw;
    }
    max_workers = workers.count / 2;
    release_free_memory();
  }
}

void run_tasks(Context& context, const ParallelStage& stage, const std::function<void(size_t)>& run) {
  std::vector<uint8_t> is_done(stage.tasks);
  with_workers(context, stage, [&](unsigned workers) {
    context.pool().for_each(stage.tasks, workers, [&](size_t task, unsigned) {
      if (is_done[task] == 0) run(task);
      is_done[task] = 1;
    });
  });
}

}  // namespace headrace
