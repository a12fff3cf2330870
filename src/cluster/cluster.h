// The interface to a cluster. Behind it, Dask does the scheduling, the transport and the retries.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/archive.h"
#include "headrace/results.h"

namespace headrace {

struct ClusterTask {
  Bytes input;
  std::string worker;             ///< The worker to run on while that worker lives, or empty for any worker.
  std::vector<std::string> lent;  ///< The parts of the caller's distributed tables that it reads.
};

/// A set of tasks of one kind. Each is a pure function of `table`, `shared` and its own input, so it can be retried.
struct Round {
  enum class Order : uint8_t {
    /// Workers merge the results pairwise, in a tree that depends only on their count. `take` gets the final result.
    kMerged,
    kEach,  ///< `take` gets each result, in order.
  };

  std::string work;
  Order order = Order::kMerged;
  ByteView table;        ///< The table's description, which is sent again only when it changes.
  mutable Bytes shared;  ///< The input of every task. It may be large, so running the round moves from it.
  std::vector<ClusterTask> tasks;
  std::function<void(ByteView)> take;
};

class Cluster {
 public:
  /// The callbacks through which the driver follows a round. They run on the calling thread.
  struct Watcher {
    /// Is called often, with the number of tasks that are done. It may throw to cancel the round.
    std::function<void(size_t)> on_wait;
    /// Receives a finished task's index, the worker that ran it, and its serialised WorkerNote.
    std::function<void(size_t, const std::string&, ByteView)> on_done;
  };

  /// Ends the job on every worker.
  virtual ~Cluster() = default;

  /// Starts a job. Each worker opens its ClusterSession with `job`.
  virtual void start(ByteView job) = 0;
  /// Lists the workers, in an order that is the same for the same machines and caches. Throws if a worker has another
  /// version of headrace.
  [[nodiscard]] virtual std::vector<std::string> workers() = 0;
  /// Returns the names of the parts of the caller's distributed table `location`, or none if there is no such table.
  [[nodiscard]] virtual std::vector<std::string> parts_of(const std::string& location) = 0;
  /// Throws the Error of a task that fails.
  virtual void run(const Round& round, const Watcher& watcher) = 0;
  /// Fills in the transfer time and the bytes of each worker that is still there, and of the driver.
  virtual void count_traffic(ClusterReport& report) = 0;
};

/// The warnings and statistics that a worker sends with a task's result.
struct WorkerNote {
  std::vector<std::pair<std::string, std::string>> warnings;
  std::vector<uint64_t> decoded_files;
  std::map<std::string, TierReport> tiers;
  bool has_cache = false;
  double seconds = 0;
  uint64_t budget_bytes = 0;
  uint64_t peak_bytes = 0;
  WorkKinds kinds;         ///< Covers all of the worker's tasks so far.
  std::string arithmetic;  ///< Workers with the same one give the same results in fp32.
  std::string bf16;        ///< Its instructions for products in bf16. It is empty if it has none.

  void fields(auto& archive) {
    archive(warnings, decoded_files, tiers, has_cache, seconds, budget_bytes, peak_bytes, kinds, arithmetic, bf16);
  }
};

}  // namespace headrace
