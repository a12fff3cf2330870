// The worker's side of a job on a cluster.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/archive.h"
#include "headrace/api.h"
#include "headrace/observer.h"

namespace headrace {

/// Runs one job's tasks on a worker, one at a time. Its state is only a cache, so a new session can run any task.
class HEADRACE_API ClusterSession {
 public:
  struct Task {
    std::string work;
    ByteView table;
    ByteView shared;
    ByteView input;
    std::map<std::string, ByteView> parts;  ///< The Parquet bytes of the lent parts, by name.
  };
  struct Reply {
    Bytes result;
    Bytes note;  ///< A serialised WorkerNote.
  };

  /// `threads` and `memory` are the worker's limits, which apply if the job sets none. `memory` is 0 if it is unknown.
  ClusterSession(ByteView job, unsigned threads, uint64_t memory, const Observer& observer);
  ~ClusterSession();

  [[nodiscard]] Reply run(const Task& task);
  /// Frees what memory it can between two tasks, so that another job can run. Returns the bytes that it still holds.
  uint64_t rest();
  /// Merges the results of two adjacent ranges of shards.
  [[nodiscard]] static Bytes merge(const std::string& work, ByteView first, ByteView second);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
