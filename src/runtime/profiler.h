// The profiler, which records where a job's time and memory go.
#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "headrace/profile.h"
#include "runtime/memory_budget.h"
#include "runtime/projector.h"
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
  /// While a Phase lives, the job is in the named phase, and the calling thread is the job's leading thread.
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

  /// `outside_bytes` is the part of the process's resident memory that does not belong to the job.
  Profiler(unsigned threads, const MemoryBudget& budget, uint64_t outside_bytes, bool is_projection = false);

  [[nodiscard]] double seconds() const { return clock_.seconds(); }
  /// Returns the timeline of each thread. The first is the leading thread's, and the rest belong to the pool's helpers.
  [[nodiscard]] std::deque<ThreadTimeline>& timelines() const { return timelines_; }
  /// Returns null unless the job is a projection.
  [[nodiscard]] Projector* projector() { return projector_ ? &*projector_ : nullptr; }
  void show_phases_to(StageMarker* marker) { marker_ = marker; }

  /// Includes the memory of a child process in later samples. Pass 0 to stop.
  void watch_child(int process) { child_ = process; }
  /// Records the memory in use, unless the last sample is recent. Samples get rarer as the job goes on.
  void sample_memory();

  /// Records that `count` of `wanted` workers ran for `seconds`, and that each takes `bytes_each`. If the budget
  /// allowed fewer workers than were wanted, the time that this cost becomes evidence for the verdict.
  void note_workers(unsigned count, size_t wanted, uint64_t bytes_each, double seconds);
  /// These update a named figure in the evidence for the verdict. `add` adds to it, and `raise` keeps the larger value.
  void add(const std::string& name, double amount);
  void raise(const std::string& name, double value);

  /// Returns the profile up to `now`. It lacks the diagnosis, and the evidence that is later derived from the stages.
  [[nodiscard]] Profile profile(double now) const;
  [[nodiscard]] std::map<std::string, StageReport> stages(double now) const;
  [[nodiscard]] MemorySample measure(double now) const;

 private:
  const Stopwatch clock_;
  const MemoryBudget& budget_;
  const uint64_t outside_bytes_;
  mutable std::deque<ThreadTimeline> timelines_;
  std::optional<Projector> projector_;
  StageMarker* marker_ = nullptr;
  std::atomic<int> child_ = 0;
  std::atomic<double> next_sample_ = 0;

  mutable std::mutex mutex_;
  double sample_seconds_ = 0.01;
  std::vector<MemorySample> samples_;
  Evidence evidence_;
};

}  // namespace headrace
