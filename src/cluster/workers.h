#pragma once

#include <memory>

#include "cluster/cluster.h"
#include "runtime/context.h"

namespace headrace {

/// One job's use of a cluster: it runs rounds, passes on their warnings and progress, and keeps the profile.
class Workers {
 public:
  using DoneVisitor = std::function<void(size_t task, const std::string& worker, const WorkerNote&)>;

  Workers(Context& context, Cluster& cluster, ByteView job);

  [[nodiscard]] Cluster& cluster() const { return cluster_; }
  /// Waits until there is one.
  [[nodiscard]] std::vector<std::string> names();
  /// The round adds `progress` to the current stage, and `rows` once it is over. Returns as `Cluster::run` does.
  bool run(const Round& round, double progress = 0, uint64_t rows = 0, const DoneVisitor& on_done = {});

  /// Notes that a pass was made with that many replicas.
  void note_shards(size_t count) { shards_ = std::max(shards_, count); }
  [[nodiscard]] ClusterReport report() const;
  /// Summed over the workers.
  [[nodiscard]] CacheReport cache_report() const;

 private:
  void record(const std::string& worker, const WorkerNote& note);

  Context& context_;
  Cluster& cluster_;
  std::map<std::string, WorkerReport> reports_;
  std::map<std::string, size_t> warned_;
  CacheReport cache_{.enabled = false};
  size_t shards_ = 0;
  uint64_t rounds_ = 0;
};

}  // namespace headrace
