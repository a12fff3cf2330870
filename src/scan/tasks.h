#pragma once

#include <span>
#include <vector>

#include "data/table.h"

namespace headrace {

/// A range of one file's partitions, which one reader goes through in order.
struct ReadTask {
  size_t file = 0;
  size_t first = 0;
  size_t end = 0;  ///< SIZE_MAX for a stream, which is read until it ends.
};

/// Cuts a table into tasks, in row order. Tasks are large, since a reader takes time to seek, but each thread gets
/// several, so that all finish together. No result depends on how the table is cut.
inline std::vector<ReadTask> read_tasks(const Table& table, unsigned threads) {
  constexpr size_t kMaxRows = 1U << 22;
  size_t partitions = 0;
  for (const TableFile& file : table.files()) partitions += file.partitions;
  std::vector<ReadTask> tasks;
  for (size_t f = 0; f < table.files().size(); ++f) {
    const TableFile& file = table.files()[f];
    const size_t step = std::clamp<size_t>(partitions / threads / 4, 1, kMaxRows / partition_rows(file.columns->width));
    if (file.partitions == 0) tasks.push_back({f, 0, SIZE_MAX});
    for (size_t first = 0; first < file.partitions; first += step) {
      tasks.push_back({f, first, std::min(first + step, file.partitions)});
    }
  }
  return tasks;
}

/// The piece of a table that a worker caches: a partition, or a whole file if its partitions cannot be read alone.
struct Unit {
  static constexpr uint64_t kWholeFile = UINT64_MAX;

  uint64_t file = 0;
  uint64_t partition = 0;

  void fields(auto& archive) { archive(file, partition); }
};

inline std::vector<ReadTask> read_tasks(const Table& table, std::span<const Unit> units) {
  std::vector<ReadTask> tasks;
  for (const auto& [file, partition] : units) {
    const size_t count = table.files()[file].partitions;
    tasks.push_back(partition == Unit::kWholeFile ? ReadTask{file, 0, count > 0 ? count : SIZE_MAX}
                                                  : ReadTask{file, partition, partition + 1});
  }
  return tasks;
}

}  // namespace headrace
