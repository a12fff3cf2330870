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
#include "runtime/thread_timeline.h"

namespace headrace {

/// Room for a loop to run on `count` workers. `memory` is that of all but the first.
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

  /// `size` counts the calling thread, which is worker 0. With `lanes`, one for each worker, the others book their
  /// time to what the caller is doing.
  ThreadPool(unsigned size, MemoryBudget& budget, std::deque<ThreadTimeline>* lanes = nullptr);
  ~ThreadPool() { stop_helpers(); }

  /// The most workers that a loop can have.
  [[nodiscard]] unsigned size() const { return size_; }

  /// Calls `body` for each index below `count`, started in rising order, on workers numbered below `workers`.
  /// If calls throw, the rest are skipped and the exception of the lowest index is rethrown. Not re-entrant, unless the
  /// outer loop has one worker.
  void for_each(size_t count, unsigned workers, const Body& body);

  /// Starts threads until there are `wanted` workers, or no more can be had. Returns how many of those there are.
  unsigned start_workers(size_t wanted);
  /// For one loop over `tasks`: as many workers as have `bytes_each` in what is unreserved. The first worker's memory
  /// is the caller's to reserve.
  [[nodiscard]] WorkerReservation reserve_helpers(size_t tasks, uint64_t bytes_each, std::string_view purpose);

 private:
  struct alignas(64) Helper {
    std::atomic<uint32_t> signal = 0;  ///< Changes when there is a loop to join, or it is time to stop.
    Reservation memory;
    std::jthread thread;
  };

  [[nodiscard]] bool start_helper();
  void stop_helpers();
  void serve(Helper& helper, unsigned worker);
  void drain(unsigned worker);

  /// The worker limit in the high half and the unclaimed count in the low half, so that one exchange claims an index.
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
  std::deque<ThreadTimeline>* const lanes_;
  size_t max_helpers_;
  std::deque<Helper> helpers_;
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace
