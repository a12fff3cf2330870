#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "runtime/thread_pool.h"

namespace headrace {

/// A parallel loop that runs many times over the same tasks. A task stays with the thread that last ran it, whose
/// cache holds its data, unless another thread runs out of work first. The longest tasks should come first.
class StickyTasks {
 public:
  StickyTasks(ThreadPool& pool, size_t count);

  /// Calls `body` for each task, in any order, on workers numbered below `workers`.
  void run(unsigned workers, const ThreadPool::Body& body);

 private:
  struct alignas(64) Task {
    std::atomic<unsigned> owner = 0;
    std::atomic<uint64_t> round = 0;  ///< The last round in which it was claimed.
  };

  ThreadPool& pool_;
  std::vector<Task> tasks_;
  uint64_t round_ = 0;
};

}  // namespace headrace
