#pragma once

#include <functional>
#include <memory>

#include "data/table.h"
#include "prep/summary.h"
#include "scan/row_marks.h"
#include "store/store.h"

namespace headrace {

/// A job gives up on the disk once a cache entry has turned out damaged or missing this many times in a row.
inline constexpr int kMaxRepairs = 16;

/// Calls `attempt` again while it throws Corrupt. It must discard the damaged entry before it throws.
auto with_repairs(const auto& attempt) {
  for (int count = 1;; ++count) {
    try {
      return attempt();
    } catch (const Corrupt&) {
      if (count == kMaxRepairs) throw;
    }
  }
}

[[nodiscard]] EntryId blocks_id(const TableFile& file, size_t partition);
[[nodiscard]] EntryId summary_id(const TableFile& file, const SplitRule& rule, const RowMarks& marks,
                                 PartitionPlace place);

/// The last chunk of a blocks entry, after one chunk for each block.
struct PartitionTail {
  std::vector<ValueNames> names;
  uint64_t bad_rows = 0;
  bool is_last = false;

  void fields(auto& archive) { archive(names, bad_rows, is_last); }
};

/// The row counts and the column statistics of one partition under a split rule.
struct SummarisedPartition {
  PartitionStats stats;
  Summary summary;
};

/// Loads the partitions of one file from the store, and decodes only what the store lacks. Ask for partitions in
/// ascending order, so that one reader serves them all. Each thread needs its own loader.
class PartitionLoader {
 public:
  PartitionLoader(Context& context, Store& store, const Table& table, const RowMarks& marks, size_t file);

  /// Makes sure that a partition's blocks are in the store.
  void build_blocks(size_t partition);
  /// Makes sure that a partition's split is in the store, as the first chunk of its summary entry. A cold run makes
  /// the blocks in the same go.
  [[nodiscard]] SummarisedPartition summarise(size_t partition, const SplitRule& rule);

  /// Appends keys for the rows that a splitter has just assigned, at most one for each row.
  using KeyMaker = std::function<void(const Splitter&, std::vector<uint64_t>&)>;
  [[nodiscard]] std::vector<uint64_t> row_keys(size_t partition, const SplitRule& rule, const KeyMaker& make);

  using Visitor = std::function<void(const Block&)>;
  /// Visits each block once, even if the cache entry has to be rebuilt on the way. Uses the cache only if `keeps`.
  PartitionTail read(size_t partition, bool keeps, const Visitor& visit);

  /// Whether any partition had to be decoded.
  [[nodiscard]] bool decoded() const { return reader_ != nullptr; }

  /// Returns the maximum memory that a loader of this table holds.
  [[nodiscard]] static uint64_t bytes(const Table& table);

 private:
  [[nodiscard]] std::string describe(size_t partition) const;
  [[nodiscard]] PartitionPlace place_of(size_t partition, std::span<const Mark> marks) const;
  /// Makes a partition's blocks from the cached blocks of all of the file's columns if it can, and otherwise decodes
  /// them.
  PartitionTail make_blocks(size_t partition, EntryWriter& writer, const Visitor& visit);
  PartitionTail decode(size_t partition, EntryWriter& writer, const Visitor& visit);
  /// Throws if a column that this job uses has a bad cell. An earlier job that did not use the column may have cached
  /// it.
  void check_forgiven_cells(size_t partition, const std::vector<ValueNames>& names);
  PartitionTail visit_blocks(size_t partition, const Visitor& visit);
  [[nodiscard]] SummarisedPartition try_summarise(size_t partition, const SplitRule& rule);

  Context& context_;
  Store& store_;
  const Table& table_;
  const RowMarks& marks_;
  const size_t index_;
  const TableFile& file_;
  std::unique_ptr<RowReader> reader_;
  size_t next_partition_ = 0;
};

}  // namespace headrace
