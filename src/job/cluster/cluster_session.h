// The worker's side of a job on a cluster.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/archive.h"
#include "headrace/observer.h"

namespace headrace {

/// It holds only what spares work, so any task can be run by a new one. Run one task at a time.
class ClusterSession {
 public:
  struct Task {
    std::string work;
    ByteView table;
    ByteView shared;
    ByteView input;
    std::map<std::string, ByteView> parts;  ///< As in LentParts.
    std::function<void(Bytes)> post;
  };
  struct Reply {
    Bytes result;
    Bytes note;  ///< A WorkerNote.
  };

  /// `threads` and `memory` are the worker's, for a job that gives none. The second may be 0.
  ClusterSession(ByteView job, unsigned threads, uint64_t memory, const Observer& observer);
  ~ClusterSession();

  [[nodiscard]] Reply run(const Task& task);
  /// Of the results of two runs of neighbouring shards.
  [[nodiscard]] static Bytes merge(const std::string& work, ByteView first, ByteView second);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
