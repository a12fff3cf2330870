// What the engine needs of a cluster. Dask does the scheduling, the transport and the retries behind it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/archive.h"
#include "headrace/results.h"

namespace headrace {

struct ClusterTask {
  Bytes input;
  std::string worker;             ///< Where to run it while that worker lives. Empty for anywhere.
  std::vector<std::string> lent;  ///< The parts of the caller's distributed tables that it reads.
};

/// Tasks of one kind. Each is a pure function of `table`, `shared` and its own input, so it may run again elsewhere.
struct Round {
  enum class Order : uint8_t {
    kMerged,    ///< Workers merge the results pairwise, in a tree that follows from their number. `take` gets the last.
    kEach,      ///< `take` gets each result, in order.
    kTogether,  ///< The same, but they all run at once, each on its own worker, and are never run again.
  };

  std::string work;
  Order order = Order::kMerged;
  ByteView table;        ///< It is sent only once for as long as it stays the same.
  mutable Bytes shared;  ///< It may be large, so running the round takes it away.
  std::vector<ClusterTask> tasks;
  std::function<void(ByteView)> take;
  std::function<void(ByteView)> on_post;  ///< Gets what a task of kTogether has last posted, now and then.
};

class Cluster {
 public:
  /// How the engine follows a call. It all happens on the calling thread.
  struct Watcher {
    /// Called often, with the number of tasks that are done. It throws to give up.
    std::function<void(size_t)> on_wait;
    /// Gets a task's number, where it ran, and its WorkerNote.
    std::function<void(size_t, const std::string&, ByteView)> on_done;
  };

  /// Ends the job on every worker.
  virtual ~Cluster() = default;

  /// `job` is what each worker opens its ClusterSession with.
  virtual void start(ByteView job) = 0;
  /// In an order that is the same for the same machines and caches. Throws if one has another version of headrace.
  [[nodiscard]] virtual std::vector<std::string> workers() = 0;
  /// The names of its parts, if `location` stands for one of the caller's distributed tables.
  [[nodiscard]] virtual std::vector<std::string> parts_of(const std::string& location) = 0;
  /// Returns false if a worker of kTogether was lost. Throws the Error of a task that fails.
  [[nodiscard]] virtual bool run(const Round& round, const Watcher& watcher) = 0;
  /// The address by which workers reach this machine.
  [[nodiscard]] virtual std::string host() = 0;
  /// Fills in the transfer time and the bytes of each worker that is still there, and of the driver.
  virtual void count_traffic(ClusterReport& report) = 0;
};

/// What a worker tells of a task, beside its result.
struct WorkerNote {
  std::vector<std::pair<std::string, std::string>> warnings;
  std::vector<uint64_t> decoded_files;
  std::map<std::string, TierReport> tiers;
  bool has_cache = false;
  double seconds = 0;
  uint64_t budget_bytes = 0;
  uint64_t peak_bytes = 0;
  WorkKinds kinds;  ///< Of all its tasks so far.

  void fields(auto& archive) {
    archive(warnings, decoded_files, tiers, has_cache, seconds, budget_bytes, peak_bytes, kinds);
  }
};

}  // namespace headrace
