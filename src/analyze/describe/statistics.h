// One pass over a table that sums up each column. Each partition's part is cached.
#pragma once

#include <array>

#include "analyze/describe/distribution.h"
#include "analyze/describe/pair_sums.h"
#include "analyze/describe/value_counts.h"
#include "scan/block_source.h"

namespace headrace {

/// What files are compared by.
struct Outline {
  static constexpr size_t kBuckets = 64;

  uint64_t rows = 0;
  uint64_t nulls = 0;
  Shape shape;                    ///< Of numbers.
  std::vector<uint64_t> buckets;  ///< The counts of categories, by their hash.

  void merge(const Outline& other);
  void fields(auto& archive) { archive(rows, nulls, shape, buckets); }
};

struct ColumnStatistics {
  Outline outline;
  bool is_whole = true;
  ValueCounts counts;  ///< Of `key_of` each number, or of hashes.
  Quantiles quantiles;
  std::map<uint32_t, std::string> names;  ///< Of some categories.

  [[nodiscard]] static uint64_t key_of(double number) { return std::bit_cast<uint64_t>(number); }
  void fields(auto& archive) { archive(outline, is_whole, counts, quantiles, names); }
};

struct TableStatistics {
  uint64_t rows = 0;
  std::vector<ColumnStatistics> columns;
  PairSums pairs;
  RowSample sample;
  std::vector<uint64_t> row_hashes;  ///< Only in a partition's.
  uint64_t bad_rows = 0;
  bool is_last = false;

  void fields(auto& archive) { archive(rows, columns, pairs, sample, row_hashes, bad_rows, is_last); }
};

struct StatisticsRequest {
  /// Sample the rows and hash them, and correlate these columns of numbers.
  bool relates_columns = false;
  std::vector<size_t> paired;
  bool keeps_blocks = false;
};

/// Gets each partition's statistics in order, before they are merged. It may not use the thread pool.
using PartitionWatcher = std::function<void(size_t file, size_t partition, const TableStatistics&)>;

struct HeldStatistics {
  Reservation memory;
  TableStatistics table;
};

[[nodiscard]] HeldStatistics gather_statistics(BlockSource& source, const StatisticsRequest& request,
                                               const PartitionWatcher& watch);

/// How many of a column's commonest values are shown.
inline constexpr size_t kMaxTopValues = 10;

}  // namespace headrace
