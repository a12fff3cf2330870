#pragma once

#include "cluster/shards.h"
#include "cluster/workers.h"
#include "scan/dataset.h"

namespace headrace {

/// The input of a task on one shard.
struct ShardTask {
  SplitRule rule;
  uint64_t shard = 0;
  std::vector<Unit> units;            ///< To read, where they have not been surveyed.
  std::vector<Partition> partitions;  ///< Those that have rows.
  std::string output;

  [[nodiscard]] std::set<size_t> files() const;
  [[nodiscard]] ClusterTask on(const Table& table, const std::string& worker) const;
  void fields(auto& archive) { archive(rule, shard, units, partitions, output); }
};

/// The driver's side of a dataset whose rows are on a cluster.
class DistributedDataset final : public RemoteRows {
 public:
  DistributedDataset(Context& context, Workers& workers, const Table& table)
      : context_(context), workers_(workers), table_(table), units_(units_of(table)) {}

  [[nodiscard]] Workers& workers() const { return workers_; }
  /// Has the workers read and split the table, and settles the shards.
  [[nodiscard]] Survey survey(const SplitRule& rule) override;

  [[nodiscard]] size_t shards() const { return shards_.size(); }
  /// Fewer than the table's size calls for, if its labels are too unevenly spread.
  [[nodiscard]] bool is_narrowed() const { return shards_.size() < wanted_shards_; }
  /// For a learner that sums over all rows before it moves, so that a shard may have any labels.
  void ignore_labels();
  [[nodiscard]] RowCounts rows_of(size_t shard) const;
  /// Runs `work` on each shard, and passes the merged result to `take`. It is as `Workers::run` for progress.
  void aggregate(const std::string& work, Bytes shared, const std::function<void(ByteView)>& take, double progress,
                 uint64_t rows);
  /// A task for each worker that has shards, on all of them. Its `shard` is its own number.
  [[nodiscard]] std::vector<std::pair<std::string, ShardTask>> by_worker();
  /// A task for each unit that has rows, in row order.
  [[nodiscard]] std::vector<std::pair<std::string, ShardTask>> by_unit();
  /// As `Workers::run`, on this table.
  bool run(Round round, double progress, uint64_t rows, const Workers::DoneVisitor& on_done = {});

  [[nodiscard]] const std::set<size_t>& decoded_files() const override { return decoded_files_; }

 private:
  [[nodiscard]] const std::vector<std::string>& placed();
  [[nodiscard]] ShardTask task_of(std::span<const uint32_t> units, size_t number) const;
  void run_shards(Round round, bool surveys, double progress, uint64_t rows);
  void settle_shards(const Survey& survey);

  Context& context_;
  Workers& workers_;
  const Table& table_;
  const std::vector<Unit> units_;
  SplitRule rule_;
  std::vector<std::vector<Partition>> partitions_;  ///< By unit.
  Shards shards_;
  size_t wanted_shards_ = 0;
  ShardPlacer placer_;
  std::vector<std::string> known_workers_;
  std::vector<std::string> placed_;  ///< By shard. Empty if it has to be worked out again.
  std::set<size_t> decoded_files_;
};

/// The numbers of those of `units_of(table)` whose blocks are in the store. It keeps them there for the job.
[[nodiscard]] std::vector<uint32_t> held_units(Store& store, const Table& table);

}  // namespace headrace
