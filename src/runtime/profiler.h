#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "headrace/profile.h"
#include "runtime/memory_budget.h"
#include "runtime/thread_timeline.h"

namespace headrace {

/// Shows an outside profiler where phases begin and end.
class StageMarker {
 public:
  virtual ~StageMarker() = default;
  virtual void begin_stage(const char* name) noexcept = 0;
  virtual void end_stage() noexcept = 0;
};

/// Keeps a job's profile. It is always on. Thread-safe.
///
/// A job goes through phases, such as `read`, in which its threads work on stages, such as `decode` and `summarise`.
/// A phase's wall time is shared among its stages by the time that threads were active in each.
class Profiler {
 public:
  /// While it lives, the calling thread leads the job, in that phase.
  class Phase {
   public:
    Phase(Profiler& profiler, const char* name);
    Phase(const Phase&) = delete;
    Phase& operator=(const Phase&) = delete;
    ~Phase();

   private:
    Profiler& profiler_;
    ThreadTimeline* const outer_ = ThreadTimeline::current();
    StageMarker* const marker_;
    std::optional<InStage> stage_;
  };

  /// `outside_bytes` of the process's memory are not the job's.
  Profiler(unsigned threads, const MemoryBudget& budget, uint64_t outside_bytes);

  [[nodiscard]] double seconds() const { return clock_.seconds(); }
  /// The first is the leading thread's, and the others are the pool's.
  [[nodiscard]] std::deque<ThreadTimeline>& lanes() const { return lanes_; }
  void show_phases_to(StageMarker* marker) { marker_ = marker; }

  /// Counts a child process's memory from now on. 0 stands for none.
  void watch_child(int process) { child_ = process; }
  /// Does nothing if the last sample is recent. Samples get rarer as the job goes on.
  void sample_memory();

  /// Says that the budget let only `count` of `wanted` threads work, for that long, and that each takes `bytes_each`.
  void note_crew(unsigned count, size_t wanted, uint64_t bytes_each, double seconds);
  /// These two change the evidence for the verdict.
  void add(const std::string& name, double amount);
  void raise(const std::string& name, double least);

  /// All but the diagnosis, and the evidence that follows from the stages.
  [[nodiscard]] Profile profile(double now) const;
  [[nodiscard]] std::map<std::string, StageReport> stages(double now) const;
  [[nodiscard]] MemorySample measure(double now) const;

 private:
  const Stopwatch clock_;
  const MemoryBudget& budget_;
  const uint64_t outside_bytes_;
  mutable std::deque<ThreadTimeline> lanes_;
  StageMarker* marker_ = nullptr;
  std::atomic<int> child_ = 0;
  std::atomic<double> next_sample_ = 0;

  mutable std::mutex mutex_;
  double sample_seconds_ = 0.01;
  std::vector<MemorySample> samples_;
  Evidence evidence_;
};

}  // namespace headrace
