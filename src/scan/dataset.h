#pragma once

#include <map>
#include <mutex>
#include <set>

#include "scan/partition_loader.h"
#include "scan/survey.h"
#include "scan/tasks.h"
#include "store/store.h"

namespace headrace {

/// A partition that is ready to be read.
struct OpenPartition {
  const Partition* partition = nullptr;
  EntryHandle blocks;
  PartitionSplit split;
};

/// Stands in for reading a table, where its rows are on other machines.
class RemoteRows {
 public:
  virtual ~RemoteRows() = default;
  /// Has the rows read and split where they are.
  [[nodiscard]] virtual Survey survey(const SplitRule& rule) = 0;
  [[nodiscard]] virtual const std::set<size_t>& decoded_files() const = 0;
};

/// A table, decoded into the store and split.
class Dataset {
 public:
  /// Reads whatever the store lacks, and summarises every partition that `marks` leave a row of.
  Dataset(Context& context, Store& store, const Table& table, SplitRule rule, const RowMarks* marks = nullptr);
  /// Has only the summary of rows that are elsewhere, and so cannot be scanned. `remote` must outlive it.
  Dataset(Context& context, Store& store, const Table& table, SplitRule rule, RemoteRows& remote);
  /// For a cluster's worker. It has no rows until `show`.
  Dataset(Context& context, Store& store, const Table& table, const RowMarks& marks);

  /// Reads and splits some units, for the driver.
  [[nodiscard]] Survey survey(SplitRule rule, std::span<const Unit> units);
  /// Becomes just these partitions, as a survey with this rule found them. It has no summary.
  void show(SplitRule rule, std::vector<Partition> partitions);
  /// The files that were decoded since the last call.
  [[nodiscard]] std::set<size_t> take_decoded_files() { return std::exchange(decoded_files_, {}); }
  /// Whether it is a worker's share of a larger dataset.
  [[nodiscard]] bool is_shard() const { return is_shard_; }

  /// Splits again by another rule, from the blocks.
  void resplit(SplitRule rule);
  /// Makes numbers from each partition's rows on all threads, and passes them to `take` on this one, in row order.
  /// The splitter that `make` gets has the times of the column `time`.
  void for_each_row_key(const std::string& time, const PartitionLoader::KeyMaker& make,
                        const std::function<void(uint64_t)>& take);
  /// Covers every row and its side.
  [[nodiscard]] Digest split_digest() const;

  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] const SplitRule& rule() const { return rule_; }
  [[nodiscard]] const RowMarks& marks() const { return marks_; }
  /// The rows that pass the conditions, but lack a label, a weight or a time.
  [[nodiscard]] uint64_t skipped_rows() const;
  /// What makes the training rows' mean weight 1.
  [[nodiscard]] double weight_unit() const {
    return static_cast<double>(totals_.rows.training()) / totals_.label.weight;
  }
  [[nodiscard]] const Summary& summary() const { return summary_; }
  /// Those that have rows, in file order.
  [[nodiscard]] const std::vector<Partition>& partitions() const { return partitions_; }
  [[nodiscard]] const PartitionStats& totals() const { return totals_; }
  /// By file.
  [[nodiscard]] const std::map<size_t, std::set<size_t>>& partitions_with_bad_rows() const { return with_bad_rows_; }

  /// Opens some of `partitions()`, first decoding those that the store does not hold.
  [[nodiscard]] std::vector<OpenPartition> open(std::span<const uint32_t> indices);
  /// Lets the memory tier fill up, for a job that will make several passes.
  void expect_passes();

  /// Adds what was decoded, and why, to `report`.
  void report(CacheReport& report) const;

 private:
  void summarise();
  [[nodiscard]] Survey read(const std::vector<ReadTask>& tasks, bool for_driver);
  void reserve_memory();
  void rebuild(const std::map<size_t, std::set<size_t>>& partitions_by_file, bool splits);
  /// Runs `body(task, loader)` as `run_tasks` does, so a task that was broken off is started again.
  void with_loaders(const std::vector<size_t>& task_files, const std::function<void(size_t, PartitionLoader&)>& body);

  Context& context_;
  Store& store_;
  const Table& table_;
  RowMarks own_marks_;  ///< None or, on a cluster, the tallies of the workers'.
  const RowMarks& marks_;
  SplitRule rule_;
  const uint64_t loader_bytes_;
  /// Includes one loader throughout, since any partition may have to be rebuilt at any time.
  Reservation memory_;
  RemoteRows* remote_ = nullptr;
  bool is_shard_ = false;
  Summary summary_;
  std::vector<Partition> partitions_;
  PartitionStats totals_;
  std::mutex mutex_;
  std::set<size_t> decoded_files_;
  std::map<size_t, std::set<size_t>> with_bad_rows_;
};

}  // namespace headrace
