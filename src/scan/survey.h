#pragma once

#include "cluster/shards.h"
#include "scan/row_marks.h"

namespace headrace {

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
