// How a table is shared out on a cluster. Shards follow from the data alone. Only their placement knows of workers.
#pragma once

#include <array>
#include <map>
#include <set>

#include "scan/survey.h"
#include "scan/tasks.h"

namespace headrace {

/// In row order.
[[nodiscard]] std::vector<Unit> units_of(const Table& table);

/// The units of each shard, by their number, in rising order. There is a power of two of them.
using Shards = std::vector<std::vector<uint32_t>>;

/// For a table of that many units and cells.
[[nodiscard]] size_t shard_count(size_t units, double cells);
/// Deals the units out in turn. With half as many shards, each is the union of two that are neighbours here.
[[nodiscard]] Shards stripes(size_t units, size_t count);
/// At most `count` shards that each have about the labels of the whole: stripes if they do, else the units dealt by
/// their mean label, else fewer.
[[nodiscard]] Shards mixed_shards(std::span<const LabelMix> units, size_t count);

/// Gives each shard the worker that holds most of it, as far as an even load allows.
class ShardPlacer {
 public:
  void note_held(const std::string& worker, std::span<const uint32_t> units);
  [[nodiscard]] bool knows(const std::string& worker) const { return held_.contains(worker); }
  [[nodiscard]] std::vector<std::string> place(const Shards& shards, const std::vector<std::string>& workers) const;

 private:
  std::map<std::string, std::set<uint32_t>> held_;
};

}  // namespace headrace
