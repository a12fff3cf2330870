#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "headrace/observer.h"
#include "runtime/file.h"
#include "runtime/memory_budget.h"
#include "runtime/thread_pool.h"

namespace headrace {

struct Kernels;

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Resources {
  uint64_t memory = 0;
  uint64_t baseline_memory = 0;
  unsigned threads = 1;
  std::vector<Path> scratch_folders;  ///< In order of preference.
};

/// Everything that one job runs with. It is passed explicitly, so jobs in one process share nothing. Thread-safe.
class Context {
 public:
  Context(const Resources& resources, const Kernels& kernels, Observer observer = {});

  [[nodiscard]] MemoryBudget& budget() { return budget_; }
  [[nodiscard]] ThreadPool& pool() { return pool_; }
  [[nodiscard]] const Kernels& kernels() const { return kernels_; }
  [[nodiscard]] const std::vector<Path>& scratch_folders() const { return scratch_folders_; }

  [[nodiscard]] bool cancelled() const { return observer_.cancel != nullptr && *observer_.cancel; }
  void check_cancelled() const;

  /// Reports a warning, unless the same one was already reported.
  void warn(std::string code, std::string message);
  [[nodiscard]] std::vector<Warning> warnings() const;

  /// Starts a step of the progress display, which `advance` moves toward `total`.
  void begin(std::string stage, double total);
  /// Also checks for cancellation.
  void advance(double amount, uint64_t rows);

  /// Runs `body`, and adds its wall time to the named stage of the profile.
  decltype(auto) timed(const char* stage, auto&& body) {
    const StageTimer timer{*this, stage, {}};
    return body();
  }
  [[nodiscard]] std::map<std::string, double> stage_seconds() const;
  [[nodiscard]] double seconds() const { return started_.seconds(); }

  /// Counts a child process's peak resident memory, on top of what this process holds now.
  void note_child_peak(uint64_t bytes);
  /// Of this process and its children together.
  [[nodiscard]] uint64_t peak_bytes() const;

 private:
  struct StageTimer {
    Context& context;
    const char* stage;
    Stopwatch watch;
    ~StageTimer();
  };

  MemoryBudget budget_;
  ThreadPool pool_;
  const Kernels& kernels_;
  const std::vector<Path> scratch_folders_;
  const Observer observer_;
  const Stopwatch started_;

  mutable std::mutex mutex_;
  std::vector<Warning> warnings_;
  std::map<std::string, double> stage_seconds_;
  Progress progress_;
  double progress_total_ = 1;
  Stopwatch progress_started_;
  double reported_at_ = 0;
  uint64_t peak_with_child_ = 0;
};

}  // namespace headrace
