// Runs the tasks of a stage that reads files, on as many workers as fit in the budget. Long rows can make a task need
// more memory than was planned. If the budget refuses that memory, the stage goes on with half the workers, so it fails
// only if a single worker would fail too.
#pragma once

#include <functional>
#include <utility>

#include "runtime/context.h"
#include "runtime/ordered_sink.h"

namespace headrace {

struct ParallelStage {
  size_t tasks = 0;
  uint64_t worker_bytes = 0;
  const char* purpose = "reading the data";
  bool has_first_worker = false;  ///< The caller has already reserved the memory of one worker.
};

/// Calls `attempt` with a number of workers whose memory is reserved, and again with fewer if the budget refuses it.
void with_workers(Context& context, const ParallelStage& stage, const std::function<void(unsigned)>& attempt);

/// Runs every task to completion once. A task that a budget refusal interrupted is started again from the beginning.
void run_tasks(Context& context, const ParallelStage& stage, const std::function<void(size_t)>& run);

/// The callback through which a task emits an item. Its second argument is the item's size in bytes.
template <class Item>
using Push = std::function<void(Item, uint64_t)>;

/// Delivers each item that the tasks push once, in order, one call at a time. A task that is started again must push
/// the same items again, and a delivery that the budget refuses must have no effect. Each worker may run ahead by up to
/// `backlog_bytes`.
template <class Item>
void run_tasks_in_order(Context& context, ParallelStage stage, uint64_t backlog_bytes,
                        const std::function<void(size_t, const Push<Item>&)>& run,
                        const std::function<void(Item&)>& deliver) {
  const uint64_t min_backlog = std::min<uint64_t>(backlog_bytes, 2 << 20);
  stage.worker_bytes += min_backlog;
  size_t current_task = 0;
  uint64_t delivered = 0;  // How many items of `current_task` have been delivered.
  with_workers(context, stage, [&](unsigned workers) {
    MemoryBudget& budget = context.budget();
    const Reservation backlog =
        budget.reserve(workers > 1 ? std::min(budget.unreserved() / 2, workers * backlog_bytes) : 0, stage.purpose);
    using TaskItem = std::pair<size_t, Item>;
    OrderedSink<TaskItem> sink(workers * min_backlog + backlog.bytes(), [&](TaskItem& next) {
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
          ++pushed;
          // After a restart, the first task repeats the items that were delivered already.
          const bool is_repeat = index == 0 && pushed <= delivered_before;
          if (!is_repeat) sink.push(index, {first_task + index, std::move(item)}, bytes);
        });
      });
    });
  });
}

}  // namespace headrace
