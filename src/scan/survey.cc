#include "scan/survey.h"

#include <numeric>

namespace headrace {

LabelMix LabelMix::of(const LabelCounts& counts, const Moments& moments) {
  LabelMix mix{.moments = moments};
  for (const auto& [label, count] : counts.labels)
    mix.bins[stratum_of(label) % kBins] += static_cast<double>(count.rows);
  return mix;
}

void LabelMix::merge(const LabelMix& other) {
  std::ranges::transform(bins, other.bins, bins.begin(), std::plus());
  moments.merge(other.moments);
}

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
