#include "runtime/sticky_tasks.h"

namespace headrace {

StickyTasks::StickyTasks(ThreadPool& pool, size_t count) : pool_(pool), tasks_(count) {
  for (size_t i = 0; i < count; ++i) tasks_[i].owner = i % pool.size();
}

void StickyTasks::run(unsigned workers, const ThreadPool::Body& body) {
  if (workers == 1 || !pool_.is_concurrent()) return pool_.for_each(tasks_.size(), workers, body);
  const uint64_t round = ++round_;
  pool_.for_each(workers, workers, [&](size_t, unsigned worker) {
    const auto try_task = [&](size_t index) {
      Task& task = tasks_[index];
      if (task.round.load(std::memory_order_relaxed) == round) return;
      const bool was_claimed = task.round.exchange(round) == round;
      if (was_claimed) return;
      task.owner.store(worker, std::memory_order_relaxed);
      body(index, worker);
    };
    for (size_t index = 0; index < tasks_.size(); ++index) {
      if (tasks_[index].owner.load(std::memory_order_relaxed) == worker) try_task(index);
    }
    for (size_t index = tasks_.size(); index-- > 0;) try_task(index);
  });
}

}  // namespace headrace
