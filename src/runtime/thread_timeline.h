// What each of a job's threads spends its time on.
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

/// One thread's account. Its size is bounded, however long the job runs. Names are string literals. Thread-safe.
class ThreadTimeline {
 public:
  static constexpr size_t kSlices = 128;

  struct Activity {
    const char* phase = nullptr;  ///< What the job as a whole is doing. Null for a thread that has no work.
    const char* stage = nullptr;  ///< What this thread does for that.
    bool is_idle = false;         ///< It waits for other threads.

    bool operator==(const Activity&) const = default;
  };
  struct Tally {
    const char* phase = nullptr;
    const char* stage = nullptr;
    double active = 0;
    double stalled = 0;  ///< Of `active`.
    double idle = 0;
    std::array<float, kSlices> slices{};  ///< The active seconds in each.
  };
  struct Span {
    const char* stage;
    double start;
    double seconds;
  };

  ThreadTimeline(Stopwatch clock, Activity first) : clock_(clock), activity_(first) {}

  /// The calling thread's, or null. Low layers find it here, since they have no Context.
  [[nodiscard]] static ThreadTimeline*& current();
  /// The length of a slice, once a job has run for that long.
  [[nodiscard]] static double slice_seconds(double now);

  [[nodiscard]] Activity activity() const;
  /// Returns the time.
  double enter(const Activity& next);
  /// Goes back to `previous`, from what was entered at `start`, and which spent `stalled` seconds off the CPU.
  void leave(const Activity& previous, double start, double stalled = 0);

  /// Keeps that many spans for a trace. When they run out, the shortest give way.
  void keep_spans(size_t most);
  [[nodiscard]] std::vector<Span> spans() const;
  /// Up to `now`, which has passed.
  [[nodiscard]] std::vector<Tally> tallies(double now);

 private:
  /// Books the time up to `now`. Returns where, or null.
  Tally* charge(double now);

  const Stopwatch clock_;
  mutable std::mutex mutex_;
  Activity activity_;
  double since_ = 0;
  double slice_ = slice_seconds(0);
  std::vector<Tally> tallies_;
  std::vector<Span> spans_;
  size_t most_spans_ = 0;
  double shortest_span_ = 2e-6;
};

/// Books this thread's time to a stage, while it lives. On a thread without a lane it does nothing.
class InStage {
 public:
  enum class Kind : uint8_t {
    kWorking,
    kIdling,    ///< It waits for other threads.
    kBlocking,  ///< Any time off the CPU is a wait for a disk or the network.
  };

  /// Without a name, the stage stays the same.
  explicit InStage(const char* stage, Kind kind = Kind::kWorking);
  explicit InStage(Kind kind) : InStage(nullptr, kind) {}
  /// For a thread that joins in with another.
  explicit InStage(const ThreadTimeline::Activity& activity);
  InStage(const InStage&) = delete;
  InStage& operator=(const InStage&) = delete;
  ~InStage();

 private:
  ThreadTimeline* const lane_ = ThreadTimeline::current();
  ThreadTimeline::Activity previous_;
  double start_ = 0;
  double off_cpu_before_ = 0;
  bool blocks_ = false;
};

}  // namespace headrace
