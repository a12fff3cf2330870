// Projects a job's time on more cores than the machine has, from its work and its span.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <string>

#include "headrace/profile.h"
#include "runtime/thread_timeline.h"

namespace headrace {

/// Runs parallel loops on one thread, times each task, and places it on the imagined worker that is free first. The
/// time between loops counts in full. Memory bandwidth, caches and the kernel's locks are not modelled.
class Projector {
 public:
  /// While a Serial lives, the task is doing what only one worker can do at a time. No loop is projected to take less
  /// than the sum of these times. Outside a projection, it does nothing.
  class Serial {
   public:
    Serial();
    Serial(const Serial&) = delete;
    Serial& operator=(const Serial&) = delete;
    ~Serial();

   private:
    double start_ = 0;
  };

  /// Runs a loop as `ThreadPool::for_each` would with this many workers. Returns what a task threw, or null.
  [[nodiscard]] std::exception_ptr run(size_t count, unsigned workers,
                                       const std::function<void(size_t index, unsigned worker)>& body);

  /// `phase_seconds` is the measured time of each phase of the job.
  [[nodiscard]] Projection projection(unsigned cores, const std::map<std::string, double>& phase_seconds) const;

 private:
  struct Loops {
    uint64_t count = 0;
    double work = 0;
    double span = 0;
  };

  const Stopwatch clock_;
  double serial_seconds_ = 0;           ///< Within the current loop.
  std::map<std::string, Loops> loops_;  ///< By phase.
};

}  // namespace headrace
