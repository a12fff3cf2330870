#pragma once

#include <functional>
#include <memory>

#include "data/table.h"
#include "prep/summary.h"
#include "scan/row_marks.h"
#include "store/store.h"

namespace headrace {

/// How often in a row an entry may turn out damaged or gone before the job gives up on the disk.
inline constexpr int kMaxRepairs = 16;

/// Tries again while `attempt` throws Corrupt, which it does once it has discarded what was damaged.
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

/// Gets the partitions of one file from the store, decoding only what it lacks. Ask for them in rising order, so that
/// one reader serves for all. Use one for each thread.
class PartitionLoader {
 public:
  PartitionLoader(Context& context, Store& store, const Table& table, const RowMarks& marks, size_t file);

  /// Makes sure that a partition's blocks are in the store.
  void build_blocks(size_t partition);
  /// Makes sure that a partition's split is in the store, as the first chunk of its summary entry. A cold run makes
  /// the blocks in the same go.
  [[nodiscard]] std::pair<PartitionStats, Summary> summarise(size_t partition, const SplitRule& rule);

  /// Appends numbers for the rows that a splitter has just assigned, at most one for each.
  using KeyMaker = std::function<void(const Splitter&, std::vector<uint64_t>&)>;
  [[nodiscard]] std::vector<uint64_t> row_keys(size_t partition, const SplitRule& rule, const KeyMaker& make);

  using Visitor = std::function<void(const Block&)>;
  /// Gives each block once, even if the entry has to be rebuilt on the way. Unless it `keeps`, it only decodes.
  PartitionTail read(size_t partition, bool keeps, const Visitor& visit);

  /// Whether any partition had to be decoded.
  [[nodiscard]] bool decoded() const { return reader_ != nullptr; }

  /// The most memory that a loader of this table holds.
  [[nodiscard]] static uint64_t bytes(const Table& table);

 private:
  [[nodiscard]] std::string describe(size_t partition) const;
  [[nodiscard]] PartitionPlace place_of(size_t partition, std::span<const Mark> marks) const;
  PartitionTail decode(size_t partition, EntryWriter& writer, const Visitor& visit);
  /// Throws the error of a bad cell that an earlier job, which had no use for its column, has left in the cache.
  void check_forgiven_cells(size_t partition, const std::vector<ValueNames>& names);
  PartitionTail visit_blocks(size_t partition, const Visitor& visit);
  [[nodiscard]] std::pair<PartitionStats, Summary> try_summarise(size_t partition, const SplitRule& rule);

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
