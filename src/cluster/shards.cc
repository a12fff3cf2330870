#include "cluster/shards.h"

#include <numeric>

namespace headrace {
namespace {

/// This many cells are a few seconds of work, which pays for sending a large model there and back.
constexpr double kCellsPerShard = 1U << 27;
/// Even a small table is divided into this many shards.
constexpr size_t kMinShards = 4;
constexpr size_t kMaxShards = 1024;
constexpr size_t kMinSortedUnits = 16;  ///< The minimum units in a shard, if the rows are sorted by label.

/// Returns whether the labels of `part` are close enough to those of `whole` for SGD to learn the same from both.
bool resembles(const LabelMix& part, const LabelMix& whole) {
  if (part.moments.weight == 0) return true;
  const double rows = std::accumulate(part.bins.begin(), part.bins.end(), 0.0);
  const double all_rows = std::accumulate(whole.bins.begin(), whole.bins.end(), 0.0);
  double distance = 0;
  for (size_t b = 0; b < LabelMix::kBins && rows > 0; ++b) {
    const double expected = whole.bins[b] * rows / all_rows;
    const double excess = std::max(0.0, std::abs(part.bins[b] - expected) - 4 * std::sqrt(expected));
    if (excess > expected / 2 + 4) return false;  // A rare class is all in one place.
    distance += excess / rows / 2;
  }
  const double deviation = whole.moments.deviation();
  return rows > 0 ? distance <= 0.1 : std::abs(part.moments.mean - whole.moments.mean) <= 0.25 * deviation;
}

/// Returns the rows of `units` as each of `count` slices has them.
LabelMix slice_of(std::span<const LabelMix> mixes, std::span<const uint32_t> units, size_t count) {
  LabelMix mix;
  for (const uint32_t unit : units) mix.merge(mixes[unit]);
  for (double& rows : mix.bins) rows /= static_cast<double>(count);
  mix.moments.weight /= static_cast<double>(count);
  mix.moments.squares /= static_cast<double>(count);
  return mix;
}

bool are_mixed(const Shards& shards, std::span<const LabelMix> units, const LabelMix& slice, const LabelMix& whole) {
  return std::ranges::all_of(shards, [&](const std::vector<uint32_t>& shard) {
    LabelMix mix = slice;
    for (const uint32_t unit : shard) mix.merge(units[unit]);
    return resembles(mix, whole);
  });
}

/// Sorts the chosen units by mean label and deals them back and forth, so that no shard always gets the higher of two
/// neighbours.
void deal_by_label(std::span<const LabelMix> units, std::span<const uint32_t> chosen, Shards& shards) {
  std::vector<uint32_t> order(chosen.begin(), chosen.end());
  std::ranges::sort(order, {}, [&](uint32_t unit) {
    return std::pair(units[unit].moments.weight > 0 ? units[unit].moments.mean : INFINITY, unit);
  });
  const size_t count = shards.size();
  for (size_t i = 0; i < order.size(); ++i)
    shards[i / count % 2 == 0 ? i % count : count - 1 - i % count].push_back(order[i]);
  for (std::vector<uint32_t>& shard : shards) std::ranges::sort(shard);
}

/// Returns the units, first those whose labels are the least usual: those that hold the most of some class or, among
/// numbers, are furthest from the mean.
std::vector<uint32_t> least_usual_first(std::span<const LabelMix> units, const LabelMix& whole) {
  std::vector<double> oddness;
  for (const LabelMix& unit : units) {
    double share = 0;
    for (size_t b = 0; b < LabelMix::kBins; ++b) share = std::max(share, unit.bins[b] / std::max(whole.bins[b], 1.0));
    oddness.push_back(share > 0 ? share : unit.moments.weight * std::abs(unit.moments.mean - whole.moments.mean));
  }
  std::vector<uint32_t> order(units.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t unit) { return oddness[unit]; });
  return order;
}

/// A possible placement of a shard on a worker. Greater offers are taken first.
struct ShardOffer {
  size_t held_units = 0;
  bool is_usual_worker = false;
  size_t shard = 0;
  size_t worker = 0;

  auto operator<=>(const ShardOffer&) const = default;
};

}  // namespace

std::vector<Unit> units_of(const Table& table) {
  std::vector<Unit> units;
  for (size_t f = 0; f < table.files().size(); ++f) {
    const TableFile& file = table.files()[f];
    const size_t partitions = file.is_derived ? 0 : file.partitions;
    if (partitions == 0) units.push_back({f, Unit::kWholeFile});
    for (size_t p = 0; p < partitions; ++p) units.push_back({f, p});
  }
  return units;
}

size_t shard_count(size_t units, double cells) {
  const auto wanted = static_cast<size_t>(std::clamp<double>(cells / kCellsPerShard, kMinShards, kMaxShards));
  return std::bit_floor(std::clamp<size_t>(units, 1, wanted));
}

Shards stripes(size_t units, size_t count) {
  Shards shards(count);
  for (uint32_t unit = 0; unit < units; ++unit) {
    size_t reversed = 0;
    for (size_t bit = 1; bit < count; bit *= 2) reversed = 2 * reversed + ((unit & bit) != 0 ? 1 : 0);
    shards[reversed].push_back(unit);
  }
  return shards;
}

MixedShards mixed_shards(std::span<const LabelMix> units, size_t count) {
  if (count == 1) return {stripes(units.size(), 1)};
  LabelMix whole;
  for (const LabelMix& unit : units) whole.merge(unit);
  const std::vector<uint32_t> order = least_usual_first(units, whole);
  // In rows that are sorted by label, a few pieces differ in more than their labels, and a replica would learn that.
  double sorted_weight = 0;
  for (const LabelMix& unit : units) sorted_weight += resembles(unit, whole) ? 0 : unit.moments.weight;
  const size_t most_shards =
      sorted_weight > whole.moments.weight / 4 ? std::bit_floor(units.size() / kMinSortedUnits) : count;
  if (most_shards >= std::min(count, kMinShards)) {
    count = std::min(count, most_shards);
    if (Shards shards = stripes(units.size(), count); are_mixed(shards, units, {}, whole)) return {std::move(shards)};
    for (size_t shared = 0; shared < units.size(); shared = std::max<size_t>(2 * shared, 1)) {
      MixedShards mixed{Shards(count), {order.begin(), order.begin() + static_cast<ptrdiff_t>(shared)}};
      deal_by_label(units, std::span(order).subspan(shared), mixed.shards);
      if (!are_mixed(mixed.shards, units, slice_of(units, mixed.shared, count), whole)) continue;
      deal_by_label(units, mixed.shared, mixed.shards);
      std::ranges::sort(mixed.shared);
      return mixed;
    }
  }
  // Every shard reads every unit, so more shards than the fewest would only add to the reading.
  return {stripes(units.size(), std::min(count, kMinShards)), stripes(units.size(), 1)[0]};
}

void ShardPlacer::note_held(const std::string& worker, std::span<const uint32_t> units) {
  held_[worker].insert(units.begin(), units.end());
}

std::vector<std::string> ShardPlacer::place(const Shards& shards, const std::vector<std::string>& workers) const {
  // Neighbouring shards are merged first, so at a tie they go to the same worker.
  const auto usual = [&](size_t shard) { return shard * workers.size() / shards.size(); };
  std::map<uint32_t, size_t> shard_of;
  for (size_t s = 0; s < shards.size(); ++s) {
    for (const uint32_t unit : shards[s]) shard_of[unit] = s;
  }
  std::vector<ShardOffer> offers;
  for (size_t w = 0; w < workers.size(); ++w) {
    std::vector<size_t> counts(shards.size());
    if (knows(workers[w])) {
      for (const uint32_t unit : held_.at(workers[w])) ++counts[shard_of.at(unit)];
    }
    for (size_t s = 0; s < shards.size(); ++s) offers.push_back({counts[s], usual(s) == w, s, w});
  }
  std::ranges::sort(offers, std::greater());
  const size_t max_load = (shards.size() + workers.size() - 1) / workers.size();
  std::vector<size_t> loads(workers.size());
  std::vector<std::string> placed(shards.size());
  for (const ShardOffer& offer : offers) {
    if (!placed[offer.shard].empty() || loads[offer.worker] == max_load) continue;
    placed[offer.shard] = workers[offer.worker];
    ++loads[offer.worker];
  }
  return placed;
}

}  // namespace headrace
