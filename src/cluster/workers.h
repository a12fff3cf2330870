#pragma once

#include <set>

#include <memory>

#include <optional>
#include "cluster/cluster.h"
#include "runtime/context.h"

namespace headrace {

/// One job's use of a cluster: it runs rounds, passes on their warnings and progress, and keeps the profile.
class Workers {
 public:
  using DoneVisitor = std::function<void(size_t task, const std::string& worker, const WorkerNote&)>;

  Workers(Context& context, Cluster& cluster, ByteView job);

  [[nodiscard]] Cluster& cluster() const { return cluster_; }
  /// Returns the workers' names, and waits until there is at least one.
  [[nodiscard]] std::vector<std::string> names();
  /// Runs a round, which adds `progress` to the current stage, and `rows` once it is over.
  void run(const Round& round, double progress = 0, uint64_t rows = 0, const DoneVisitor& on_done = {});

  /// The report gives the shards that learned or, if none did, the most that any table had.
  void note_shards(size_t count) { shards_ = std::max(shards_, count); }
  void note_learning_shards(size_t count) { learning_shards_ = count; }
  /// Returns whether all workers that have run a task multiply in bf16, and round alike.
  [[nodiscard]] bool share_bf16() const { return bf16_kinds_.size() == 1 && !bf16_kinds_.contains(""); }
  /// From now on, it warns if the workers differ in how they multiply in bf16.
  void expect_bf16();
  [[nodiscard]] ClusterReport report() const;
  /// Returns the cache statistics, summed over the workers.
  [[nodiscard]] CacheReport cache_report() const;

 private:
  void record(const std::string& worker, const WorkerNote& note);
  void check_arithmetic();

  Context& context_;
  Cluster& cluster_;
  std::map<std::string, WorkerReport> reports_;
  std::map<std::string, size_t> warned_;
  std::set<std::string> arithmetics_;
  std::set<std::string> bf16_kinds_;
  bool uses_bf16_ = false;
  CacheReport cache_{.enabled = false};
  size_t shards_ = 0;
  std::optional<size_t> learning_shards_;
  uint64_t rounds_ = 0;
};

}  // namespace headrace
