// The thread pool that runs a job's parallel loops.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>

#include "runtime/memory_budget.h"
#include "runtime/projector.h"
#include "runtime/thread_timeline.h"

namespace headrace {

/// Permission to run a loop on `count` workers. `memory` covers all of them but the first.
struct WorkerReservation {
  unsigned count = 1;
  Reservation memory;
};

/// Runs loops on several threads, with a hand-over cheap enough for loops of some tens of microseconds.
///
/// A thread starts when a loop first has work for it, if the budget and the system allow. Threads end when the budget
/// needs their room. So a loop may run on fewer workers than it asks for, but never fails for lack of them.
class ThreadPool {
 public:
  using Body = std::function<void(size_t index, unsigned worker)>;

  /// `size` includes the calling thread, which is worker 0. `timelines`, if given, has one timeline for each worker.
  /// Helper threads then record their time under the caller's phase and stage. With a `projector`, no thread is
  /// started, and it runs the loops.
  ThreadPool(unsigned size, MemoryBudget& budget, std::deque<ThreadTimeline>* timelines = nullptr,
             Projector* projector = nullptr);
  ~ThreadPool() { stop_helpers(); }

  /// Returns the maximum number of workers in a loop.
  [[nodiscard]] unsigned size() const { return size_; }
  /// Returns whether a loop's workers really run at the same time.
  [[nodiscard]] bool is_concurrent() const { return projector_ == nullptr; }

  /// Calls `body` for each index below `count`, on workers numbered below `workers`. The calls start in ascending
  /// order. If a call throws, later indices are skipped, and the exception of the lowest index is rethrown. Loops
  /// cannot be nested, unless the outer loop has one worker.
  void for_each(size_t count, unsigned workers, const Body& body);
  /// Calls `body(first, count)` on all workers, for ranges of at most `step` that cover the indices below `size`.
  void for_each_range(size_t size, size_t step, const std::function<void(size_t first, size_t count)>& body);

  /// Starts threads until there are `wanted` workers or no more can be started. Returns the workers, from 1 to
  /// `wanted`.
  unsigned start_workers(size_t wanted);
  /// Reserves `bytes_each` for as many helpers as fit in the unreserved budget, for one loop over `tasks`. The caller
  /// must reserve the first worker's memory itself.
  [[nodiscard]] WorkerReservation reserve_helpers(size_t tasks, uint64_t bytes_each, std::string_view purpose);

 private:
  struct alignas(64) Helper {
    std::atomic<uint32_t> signal = 0;  ///< Changes when there is a loop to join, or it is time to stop.
    Reservation memory;
    std::jthread thread;
  };

  [[nodiscard]] bool start_helper();
  void stop_helpers();
  void run_on_threads(size_t count, unsigned workers, const Body& body);
  void serve(Helper& helper, unsigned worker);
  /// Claims and runs indices of the current loop until none are left.
  void drain(unsigned worker);

  /// Holds the worker limit in its high half and the number of unclaimed indices in its low half, so that one
  /// compare-and-swap claims an index.
  alignas(64) std::atomic<uint64_t> tickets_ = 0;
  std::atomic<uint32_t> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> failed_index_ = 0;
  const Body* body_ = nullptr;
  ThreadTimeline::Activity activity_;
  size_t count_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;

  const unsigned size_;
  MemoryBudget& budget_;
  std::deque<ThreadTimeline>* const timelines_;
  Projector* const projector_;
  size_t max_helpers_;
  std::deque<Helper> helpers_;
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace
