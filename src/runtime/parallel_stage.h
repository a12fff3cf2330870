#pragma once

#include <functional>
#include <utility>

#include "runtime/context.h"
#include "runtime/ordered_sink.h"

// Stages that read files, on as many workers as the budget has room for. Long rows can make a task need more memory
// than was planned. If that is refused, the stage goes on with half the workers, so it fails only if one worker would.
namespace headrace {

struct ParallelStage {
  size_t tasks = 0;
  uint64_t worker_bytes = 0;
  const char* purpose = "reading the data";
  bool has_first_worker = false;  ///< The caller has reserved for one worker already.
};

/// Calls `attempt` with a number of workers whose memory is reserved, and again with fewer if the budget refuses it.
void with_workers(Context& context, const ParallelStage& stage, const std::function<void(unsigned)>& attempt);

/// Runs each task to its end once. A task that was broken off is started again.
void run_tasks(Context& context, const ParallelStage& stage, const std::function<void(size_t)>& run);

/// Takes an item, and the bytes that it holds.
template <class Item>
using Push = std::function<void(Item, uint64_t)>;

/// Delivers each item that the tasks push once, in order, one call at a time. A task that is started again must push
/// the same items again, and a delivery that the budget refuses must have no effect. Each worker may run ahead by up to
/// `backlog_bytes`.
template <class Item>
void run_tasks_in_order(Context& context, ParallelStage stage, uint64_t backlog_bytes,
                        const std::function<void(size_t, const Push<Item>&)>& run,
                        const std::function<void(Item&)>& deliver) {
  const uint64_t least_backlog = std::min<uint64_t>(backlog_bytes, 2 << 20);
  stage.worker_bytes += least_backlog;
  size_t current_task = 0;
  uint64_t delivered = 0;  // Of the current task's items.
  with_workers(context, stage, [&](unsigned workers) {
    MemoryBudget& budget = context.budget();
    const Reservation backlog =
        budget.reserve(workers > 1 ? std::min(budget.unreserved() / 2, workers * backlog_bytes) : 0, stage.purpose);
    using TaskItem = std::pair<size_t, Item>;
    OrderedSink<TaskItem> sink(workers * least_backlog + backlog.bytes(), [&](TaskItem& next) {
      deliver(next.second);
      delivered = (next.first == current_task ? delivered : 0) + 1;
      current_task = next.first;
    });
    const size_t first_task = current_task;
    const uint64_t delivered_before = delivered;
    context.pool().for_each(stage.tasks - first_task, workers, [&](size_t index, unsigned) {
      uint64_t pushed = 0;
      sink.run(index, [&] {
        run(first_task + index, [&](Item item, uint64_t bytes) {
          if (index > 0 || ++pushed > delivered_before) sink.push(index, {first_task + index, std::move(item)}, bytes);
        });
      });
    });
  });
}

}  // namespace headrace
