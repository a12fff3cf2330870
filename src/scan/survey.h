#pragma once

#include "prep/summary.h"
#include "scan/row_marks.h"

namespace headrace {

/// How some training rows are spread over the labels, which are hashed into bins.
struct LabelMix {
  static constexpr size_t kBins = 64;

  std::vector<double> bins = std::vector<double>(kBins);  ///< All zero if the labels are too many.
  Moments moments;

  [[nodiscard]] static LabelMix of(const LabelCounts& counts, const Moments& moments);
  void merge(const LabelMix& other);
  void fields(auto& archive) { archive(bins, moments); }
};

struct Partition {
  size_t file = 0;
  size_t index = 0;
  PartitionStats stats;

  void fields(auto& archive) { archive(file, index, stats); }
};

/// What reading some of a table's partitions shows.
struct Survey {
  using Place = std::pair<uint64_t, uint64_t>;  ///< File and partition.

  Schema schema;
  Summary summary;
  std::vector<Partition> partitions;  ///< In file order, with those that have no rows.
  // These two are only for a cluster.
  std::map<Place, LabelMix> mixes;
  std::map<Place, RowMarks::Tally> tallies;

  void merge(const Survey& other);
  void fields(auto& archive) { archive(schema, summary, partitions, mixes, tallies); }
};

}  // namespace headrace
