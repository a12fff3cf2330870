#pragma once

#include "prep/summary.h"
#include "scan/row_marks.h"

namespace headrace {

/// The distribution of labels in some training rows. The labels are hashed into bins.
struct LabelMix {
  static constexpr size_t kBins = 64;

  std::vector<double> bins = std::vector<double>(kBins);  ///< All zero if the labels are too many.
  Moments moments;

  [[nodiscard]] static LabelMix of(const LabelCounts& counts, const Moments& moments);
  void merge(const LabelMix& other);
  void fields(auto& archive) { archive(bins, moments); }
};

/// A share of a partition's rows. Each side's rows are dealt to `count` slices in turn.
struct RowSlice {
  uint64_t index = 0;
  uint64_t count = 1;

  [[nodiscard]] RowCounts of(const RowCounts& rows) const;
  /// Marks the rows of the other slices as skipped.
  void apply(PartitionSplit& split) const;
  void fields(auto& archive) { archive(index, count); }
};

/// One partition of a table's file, with its row counts.
struct Partition {
  size_t file = 0;
  size_t index = 0;
  PartitionStats stats;
  RowSlice slice;  ///< A cluster's shards may share a partition. `stats.rows` then counts this shard's slice.

  void fields(auto& archive) { archive(file, index, stats, slice); }
};

/// The result of reading and splitting some of a table's partitions.
struct Survey {
  using Place = std::pair<uint64_t, uint64_t>;  ///< File and partition.

  Schema schema;
  Summary summary;
  std::vector<Partition> partitions;  ///< In file order. Partitions without rows are included.
  // These two are only for a cluster.
  std::map<Place, LabelMix> mixes;
  std::map<Place, RowMarks::Tally> tallies;

  void merge(const Survey& other);
  void fields(auto& archive) { archive(schema, summary, partitions, mixes, tallies); }
};

}  // namespace headrace
