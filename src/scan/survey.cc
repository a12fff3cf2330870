#include "scan/survey.h"

#include <numeric>

namespace headrace {

void Survey::merge(const Survey& other) {
  std::vector<size_t> columns(schema.size());
  std::iota(columns.begin(), columns.end(), 0);
  SummaryMerger merger(schema);
  merger.add(summary, columns);
  merger.add(other.summary, columns);
  summary = merger.finish();
  partitions.insert(partitions.end(), other.partitions.begin(), other.partitions.end());
  std::ranges::sort(partitions, {}, [](const Partition& p) { return std::pair(p.file, p.index); });
  mixes.insert(other.mixes.begin(), other.mixes.end());
  tallies.insert(other.tallies.begin(), other.tallies.end());
}

}  // namespace headrace
