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

RowCounts RowSlice::of(const RowCounts& rows) const {
  RowCounts own;
  for (const Side side : {Side::kFit, Side::kValidation, Side::kTest})
    own.sides.at(static_cast<size_t>(side)) = (rows.of(side) + count - 1 - index) / count;
  own.sides.at(static_cast<size_t>(Side::kSkipped)) = rows.total() - own.total();
  return own;
}

void RowSlice::apply(PartitionSplit& split) const {
  if (count == 1) return;
  std::array<uint64_t, 4> turns{};
  size_t row = 0;
  for (BlockStats& block : split.blocks) {
    std::array<uint16_t, 4> kept{};
    for (const size_t end = row + block.rows; row < end; ++row) {
      const auto side = static_cast<size_t>(split.side(row));
      if (turns[side] == index) {
        ++kept[side];
      } else {
        split.skip(row);
      }
      turns[side] = turns[side] + 1 < count ? turns[side] + 1 : 0;
    }
    block.fit = kept[static_cast<size_t>(Side::kFit)];
    block.validation = kept[static_cast<size_t>(Side::kValidation)];
    block.test = kept[static_cast<size_t>(Side::kTest)];
  }
  split.stats.rows = of(split.stats.rows);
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
