#pragma once

#include "cluster/shards.h"
#include "cluster/workers.h"
#include "scan/dataset.h"

namespace headrace {

/// The input of a task on one shard.
struct ShardTask {
  SplitRule rule;
  uint64_t shard = 0;
  std::vector<Unit> units;            ///< The units to read, if they have not been surveyed.
  std::vector<Partition> partitions;  ///< The surveyed partitions that have rows.
  std::string output;

  [[nodiscard]] std::set<size_t> files() const;
  [[nodiscard]] ClusterTask on(const Table& table, const std::string& worker) const;
  void fields(auto& archive) { archive(rule, shard, units, partitions, output); }
};

/// A task, and the worker that is to run it. An empty name means any worker.
struct PlacedTask {
  std::string worker;
  ShardTask task;
};

/// The driver's side of a dataset whose rows are on a cluster.
class DistributedDataset final : public RemoteRows {
 public:
  DistributedDataset(Context& context, Workers& workers, const Table& table)
      : context_(context), workers_(workers), table_(table), units_(units_of(table)) {}

  [[nodiscard]] Workers& workers() const { return workers_; }
  /// Has the workers read and split the table, and then chooses the shards.
  [[nodiscard]] Survey survey(const SplitRule& rule) override;

  [[nodiscard]] size_t shards() const { return shards_.size(); }
  /// Restores the full number of shards, which share no units. That is safe for a learner that sums over all rows
  /// before each update.
  void ignore_labels();
  /// Joins shards until there are at most `count`, or one. The limit outlasts a new split, and replaces any earlier
  /// one.
  void limit_shards(size_t count);
  /// Returns the rows that a shard learns from.
  [[nodiscard]] RowCounts rows_of(size_t shard) const;
  /// Runs `work` on each shard, and passes the merged result to `take`. `progress` and `rows` are as in `Workers::run`.
  void aggregate(const std::string& work, Bytes shared, const std::function<void(ByteView)>& take, double progress,
                 uint64_t rows);
  /// Adds a task for each shard to a round of learning, and runs it. Each task has a slice of the shared units.
  void learn(Round round, double progress, uint64_t rows);
  /// Returns one task for each unit that has rows, in row order.
  [[nodiscard]] std::vector<PlacedTask> by_unit();
  /// Runs a round on this table. See `Workers::run`.
  void run(Round round, double progress, uint64_t rows, const Workers::DoneVisitor& on_done = {});

  [[nodiscard]] const std::set<size_t>& decoded_files() const override { return decoded_files_; }

 private:
  [[nodiscard]] const std::vector<std::string>& placed();
  [[nodiscard]] ShardTask task_of(std::span<const uint32_t> units, size_t number) const;
  [[nodiscard]] ShardTask learning_task(size_t shard) const;
  void run_shards(Round round, const std::function<ShardTask(size_t)>& make_task, double progress, uint64_t rows);
  void settle_shards(const Survey& survey);

  Context& context_;
  Workers& workers_;
  const Table& table_;
  const std::vector<Unit> units_;
  SplitRule rule_;
  std::vector<std::vector<Partition>> partitions_;  ///< The partitions of each unit.
  Shards shards_;
  Shards unlimited_;  ///< The shards before any are joined.
  std::vector<uint32_t> shared_units_;
  size_t max_shards_ = SIZE_MAX;
  size_t wanted_shards_ = 0;
  ShardPlacer placer_;
  std::vector<std::string> known_workers_;
  /// The worker of each shard. It is empty if the placement is out of date.
  std::vector<std::string> placed_;
  std::set<size_t> decoded_files_;
};

/// Returns the indices in `units_of(table)` of the units whose blocks are cached, and keeps those cached for the job.
[[nodiscard]] std::vector<uint32_t> held_units(Store& store, const Table& table);

}  // namespace headrace
