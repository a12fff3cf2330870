#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "headrace/observer.h"
#include "runtime/job_outputs.h"
#include "runtime/memory_budget.h"
#include "runtime/os/file.h"
#include "runtime/profiler.h"
#include "runtime/thread_pool.h"

namespace headrace {

/// The limits and folders that a Context is made with.
struct Resources {
  uint64_t memory = 0;
  uint64_t baseline_memory = 0;
  unsigned threads = 1;
  std::vector<Path> scratch_folders;  ///< The folders for scratch files, in order of preference.
  /// The memory that the process held before the job, if the budget excludes it.
  uint64_t outside_memory = 0;
  uint64_t machine_memory = UINT64_MAX;  ///< The machine's memory, which also bounds the page cache.
  bool is_projection = false;            ///< The threads are imagined. See Projector.
};

/// One job's memory budget, threads, profiler, warnings and progress. It is passed explicitly, so jobs in one process
/// share nothing. Thread-safe.
class Context {
 public:
  explicit Context(const Resources& resources, Observer observer = {});

  [[nodiscard]] MemoryBudget& budget() const { return budget_; }
  /// Returns whether `bytes` fit in the budget beside what is resident now. It reclaims memory if necessary.
  bool make_room(uint64_t bytes) const;  // NOLINT(modernize-use-nodiscard)
  /// Throws unless `make_room` succeeds. Use it for memory that could not be reserved in advance.
  void expect_room(uint64_t bytes, std::string_view purpose) const;
  [[nodiscard]] uint64_t machine_memory() const { return machine_memory_; }
  [[nodiscard]] ThreadPool& pool() { return pool_; }

  [[nodiscard]] const std::vector<Path>& scratch_folders() const { return scratch_folders_; }

  /// Returns the files that the job will write. Code that finds an input must check it against these.
  [[nodiscard]] const JobOutputs& outputs() const { return outputs_; }
  void set_outputs(JobOutputs outputs) { outputs_ = std::move(outputs); }

  [[nodiscard]] bool cancelled() const { return observer_.cancel != nullptr && *observer_.cancel; }
  void check_cancelled() const;
  /// Checks for cancellation only if the current window, timed by `window`, is slow. A window that is finished can be
  /// checkpointed, which is worth a short wait.
  void check_cancelled_if_slow(const Stopwatch& window) const;

  /// Reports a warning, unless the same one was already reported.
  void warn(std::string code, const std::string& message);
  [[nodiscard]] std::vector<Warning> warnings() const;
  /// Runs `body`, and drops its warnings. It is for work that repeats what the job does anyway.
  void without_warnings(const std::function<void()>& body);

  /// Starts a step of the progress display, which `advance` moves toward `total`.
  void begin(std::string stage, double total);
  /// Adds to the progress. It also checks for cancellation, and returns freed memory to the system when near the
  /// budget.
  void advance(double amount, uint64_t rows);

  /// Runs `body` as a phase of the profile.
  decltype(auto) timed(const char* phase, auto&& body) {
    const Profiler::Phase scope(profiler_, phase);
    return body();
  }
  [[nodiscard]] Profiler& profiler() const { return profiler_; }
  [[nodiscard]] double seconds() const { return profiler_.seconds(); }

  /// Returns how much of the budget this process leaves, by what it has resident. That is less than the unreserved
  /// memory if the heap cannot return what its threads have freed. Inside another program, it returns the whole budget.
  [[nodiscard]] uint64_t room_for_child() const;
  /// Counts a child process's peak resident memory, on top of what this process holds now.
  void note_child_peak(uint64_t bytes);
  /// Returns the peak resident memory of this process and its children together.
  [[nodiscard]] uint64_t peak_bytes() const;

 private:
  [[nodiscard]] uint64_t own_resident_bytes() const;
  /// Large buffers that come and go leave holes in the heap, which no reservation covers. Near the budget, this hands
  /// them back to the system.
  void release_heap_holes();

  mutable MemoryBudget budget_;
  mutable Profiler profiler_;
  ThreadPool pool_;

  const std::vector<Path> scratch_folders_;
  const Observer observer_;
  const uint64_t machine_memory_;
  const uint64_t outside_bytes_;
  /// The process's peak before the job. While the job stays below it, the job's peak is only sampled.
  const uint64_t earlier_peak_;

  JobOutputs outputs_;

  std::atomic<double> next_look_at_heap_ = 0;
  std::atomic<uint64_t> resident_without_holes_ = 0;

  mutable std::mutex mutex_;
  std::vector<Warning> warnings_;
  std::atomic<bool> drops_warnings_ = false;
  Progress progress_;
  double progress_total_ = 1;
  Stopwatch progress_started_;
  double reported_at_ = 0;
  uint64_t sampled_peak_ = 0;
};

}  // namespace headrace
