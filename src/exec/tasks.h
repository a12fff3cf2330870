#pragma once

#include <vector>

#include "data/table.h"

namespace headrace {

/// Partitions of one file that one reader goes through.
struct ReadTask {
  size_t file = 0;
  size_t first = 0;
  size_t end = 0;  ///< SIZE_MAX for a stream, which is read until it ends.
};

/// Cuts a table into tasks, in row order. They are large, since a reader takes time to find its place, but several for
/// each thread, so that all finish together. No result depends on them.
inline std::vector<ReadTask> read_tasks(const Table& table, unsigned threads) {
  constexpr size_t kMostRows = 1U << 22;
  size_t partitions = 0;
  for (const TableFile& file : table.files()) partitions += file.partitions;
  std::vector<ReadTask> tasks;
  for (size_t f = 0; f < table.files().size(); ++f) {
    const TableFile& file = table.files()[f];
    const size_t step =
        std::clamp<size_t>(partitions / threads / 4, 1, kMostRows / partition_rows(file.columns->width));
    if (file.partitions == 0) tasks.push_back({f, 0, SIZE_MAX});
    for (size_t first = 0; first < file.partitions; first += step) {
      tasks.push_back({f, first, std::min(first + step, file.partitions)});
    }
  }
  return tasks;
}

}  // namespace headrace
