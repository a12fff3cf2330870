// Records what each thread of a job spends its time on.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <vector>

namespace headrace {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The time that one thread has spent in each phase and stage. Its size is bounded, however long the job runs. Names
/// must be string literals, since they are kept and compared as pointers. Thread-safe.
class ThreadTimeline {
 public:
  static constexpr size_t kSlices = 128;

  struct Activity {
    const char* phase = nullptr;  ///< What the job as a whole is doing, or null if this thread has no work.
    const char* stage = nullptr;  ///< What this thread is doing within that phase.
    bool is_idle = false;         ///< The thread is waiting for other threads.

    bool operator==(const Activity&) const = default;
  };
  /// The seconds that the thread has spent in one stage of one phase.
  struct Tally {
    const char* phase = nullptr;
    const char* stage = nullptr;
    double active = 0;
    double stalled = 0;  ///< The part of `active` that was spent waiting for a disk or the network.
    double idle = 0;
    std::array<float, kSlices> slices{};  ///< The active seconds in each time slice of the job.
  };
  struct Span {
    const char* stage;
    double start;
    double seconds;
  };

  ThreadTimeline(Stopwatch clock, Activity first) : clock_(clock), activity_(first) {}

  /// Returns the calling thread's timeline, or null. Low layers find it here, since they have no Context.
  [[nodiscard]] static ThreadTimeline*& current();
  /// Returns the length of a time slice when the job has run for `now` seconds. It doubles whenever the slices run out.
  [[nodiscard]] static double slice_seconds(double now);

  [[nodiscard]] Activity activity() const;
  /// Switches to the activity `next`, and returns the time of the switch.
  double enter(const Activity& next);
  /// Ends the activity that was entered at `start` and spent `stalled` seconds off the CPU, and returns to `previous`.
  void leave(const Activity& previous, double start, double stalled = 0);

  /// Keeps up to `max_spans` spans for a trace. When that limit is reached, the shortest spans are dropped.
  void keep_spans(size_t max_spans);
  [[nodiscard]] std::vector<Span> spans() const;
  /// Returns the tallies up to `now`, which must not lie in the future.
  [[nodiscard]] std::vector<Tally> tallies(double now);

 private:
  /// Adds the time up to `now` to the current activity's tally. Returns that tally, or null if the thread has no work.
  Tally* charge(double now);

  const Stopwatch clock_;
  mutable std::mutex mutex_;
  Activity activity_;
  double since_ = 0;
  double slice_ = slice_seconds(0);
  std::vector<Tally> tallies_;
  std::vector<Span> spans_;
  size_t max_spans_ = 0;
  double shortest_span_ = 2e-6;
};

/// While an InStage lives, this thread's time counts towards a stage. On a thread without a timeline, it does nothing.
class InStage {
 public:
  enum class Kind : uint8_t {
    kWorking,
    kIdling,    ///< The thread is waiting for other threads.
    kBlocking,  ///< Any time off the CPU is a wait for a disk or the network.
  };

  /// If `stage` is null, the thread stays in its current stage.
  explicit InStage(const char* stage, Kind kind = Kind::kWorking);
  explicit InStage(Kind kind) : InStage(nullptr, kind) {}
  /// Takes on another thread's activity. The pool's helpers use this.
  explicit InStage(const ThreadTimeline::Activity& activity);
  InStage(const InStage&) = delete;
  InStage& operator=(const InStage&) = delete;
  ~InStage();

 private:
  ThreadTimeline* const timeline_ = ThreadTimeline::current();
  ThreadTimeline::Activity previous_;
  double start_ = 0;
  double off_cpu_before_ = 0;
  bool blocks_ = false;
};

}  // namespace headrace
