// Summarises each column of a table in one pass. The statistics of each partition are cached.
#pragma once

#include <array>

#include "analyze/describe/distribution.h"
#include "analyze/describe/pair_sums.h"
#include "analyze/describe/value_counts.h"
#include "scan/block_source.h"

namespace headrace {

/// The small part of a column's statistics by which files are compared for drift.
struct DriftSummary {
  static constexpr size_t kBuckets = 64;

  uint64_t rows = 0;
  uint64_t nulls = 0;
  CentralMoments moments;         ///< Used only for numeric columns.
  std::vector<uint64_t> buckets;  ///< The counts of categories, by their hash.

  void merge(const DriftSummary& other);
  void fields(auto& archive) { archive(rows, nulls, moments, buckets); }
};

struct ColumnStatistics {
  DriftSummary summary;
  bool is_whole = true;
  ValueCounts counts;  ///< Keyed by `key_of` for numbers, and by hash for categories.
  Quantiles quantiles;
  std::map<uint32_t, std::string> names;  ///< The text of the most frequent categories, by hash.

  [[nodiscard]] static uint64_t key_of(double number) { return std::bit_cast<uint64_t>(number); }
  void fields(auto& archive) { archive(summary, is_whole, counts, quantiles, names); }
};

struct TableStatistics {
  uint64_t rows = 0;
  std::vector<ColumnStatistics> columns;
  PairSums pairs;
  RowSample sample;
  std::vector<uint64_t> row_hashes;  ///< Filled for a partition, but not for the merged table.
  uint64_t bad_rows = 0;
  bool is_last = false;

  void fields(auto& archive) { archive(rows, columns, pairs, sample, row_hashes, bad_rows, is_last); }
};

struct StatisticsRequest {
  /// Whether to sample and hash the rows, and to correlate the numeric columns in `paired`.
  bool relates_columns = false;
  std::vector<size_t> paired;
  bool keeps_blocks = false;
};

/// Receives each partition's statistics in order, before they are merged. It must not use the thread pool.
using PartitionWatcher = std::function<void(size_t file, size_t partition, const TableStatistics&)>;

struct HeldStatistics {
  Reservation memory;
  TableStatistics table;
};

[[nodiscard]] HeldStatistics gather_statistics(BlockSource& source, const StatisticsRequest& request,
                                               const PartitionWatcher& watch);

/// How many of a column's most frequent values are shown.
inline constexpr size_t kMaxTopValues = 10;

}  // namespace headrace
