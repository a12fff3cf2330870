// How a table is divided into shards on a cluster. Shards depend only on the data. Only their placement depends on the
// workers.
#pragma once

#include <array>
#include <map>
#include <set>

#include "scan/survey.h"
#include "scan/tasks.h"

namespace headrace {

/// Returns the table's units in row order.
[[nodiscard]] std::vector<Unit> units_of(const Table& table);

/// The indices of each shard's units, in ascending order. The number of shards is a power of two.
using Shards = std::vector<std::vector<uint32_t>>;

/// Returns the number of shards for a table with `units` units and `cells` cells.
[[nodiscard]] size_t shard_count(size_t units, double cells);
/// Deals the units to `count` shards in turn. Halving `count` joins neighbouring shards in pairs.
[[nodiscard]] Shards stripes(size_t units, size_t count);

struct MixedShards {
  Shards shards;
  /// In ascending order, the units from which every shard learns a slice. For other work, one shard has each of them.
  std::vector<uint32_t> shared;
};

/// Returns at most `count` shards that each have about the label distribution of the whole table. It tries stripes,
/// then units that are dealt by their mean label, and then shares more and more of the least usual units.
[[nodiscard]] MixedShards mixed_shards(std::span<const LabelMix> units, size_t count);

/// Places each shard on the worker that has cached most of it, as far as an even load allows.
class ShardPlacer {
 public:
  void note_held(const std::string& worker, std::span<const uint32_t> units);
  [[nodiscard]] bool knows(const std::string& worker) const { return held_.contains(worker); }
  [[nodiscard]] std::vector<std::string> place(const Shards& shards, const std::vector<std::string>& workers) const;

 private:
  std::map<std::string, std::set<uint32_t>> held_;
};

}  // namespace headrace
