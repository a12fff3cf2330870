#include "cluster/distributed_dataset.h"

#include "scan/partition_loader.h"

namespace headrace {

std::set<size_t> ShardTask::files() const {
  std::set<size_t> found;
  for (const Unit& unit : units) found.insert(unit.file);
  for (const Partition& partition : partitions) found.insert(partition.file);
  return found;
}

ClusterTask ShardTask::on(const Table& table, const std::string& worker) const {
  ClusterTask task{serialise(*this), worker};
  for (const size_t file : files()) {
    if (!table.files()[file].lent_part.empty()) task.lent.push_back(table.files()[file].lent_part);
  }
  return task;
}

Survey DistributedDataset::survey(const SplitRule& rule) {
  rule_ = rule;
  if (shards_.empty()) {
    double cells = 0;
    for (const TableFile& file : table_.files()) cells += static_cast<double>(file.likely_rows * file.columns->width);
    shards_ = stripes(units_.size(), shard_count(units_.size(), cells));
  }
  Survey survey;
  context_.begin("reading", 1);
  const auto survey_task = [&](size_t shard) {
    ShardTask task{rule_, shard};
    for (const uint32_t unit : shards_[shard]) task.units.push_back(units_[unit]);
    return task;
  };
  run_shards({.work = "survey", .take = [&](ByteView bytes) { survey = deserialise<Survey>(bytes); }}, survey_task, 1,
             0);
  settle_shards(survey);
  return survey;
}

void DistributedDataset::ignore_labels() {
  shared_units_.clear();
  if (unlimited_.size() == wanted_shards_) return;
  unlimited_ = stripes(units_.size(), wanted_shards_);
  limit_shards(max_shards_);
}

void DistributedDataset::limit_shards(size_t count) {
  // A group's rows may be in any files, and only a shard can bring them together.
  max_shards_ = rule_.group.empty() ? std::bit_floor(std::max<size_t>(count, 1)) : 1;
  Shards shards = unlimited_;
  while (shards.size() > max_shards_) {
    Shards joined(shards.size() / 2);
    for (size_t s = 0; s < joined.size(); ++s)
      std::ranges::merge(shards[2 * s], shards[2 * s + 1], std::back_inserter(joined[s]));
    shards = std::move(joined);
  }
  if (shards != shards_) placed_.clear();
  shards_ = std::move(shards);
  workers_.note_shards(shards_.size());
}

void DistributedDataset::settle_shards(const Survey& survey) {
  partitions_.assign(units_.size(), {});
  std::vector<LabelMix> mixes(units_.size());
  double cells = 0;
  size_t unit = 0;
  for (const Partition& partition : survey.partitions) {
    if (partition.stats.rows.total() == 0) continue;
    while (std::tie(units_[unit].file, units_[unit].partition) < std::tie(partition.file, partition.index)) ++unit;
    partitions_[unit].push_back(partition);
    LabelMix mix = survey.mixes.at({partition.file, partition.index});
    if (survey.summary.training.labels.too_many) std::ranges::fill(mix.bins, 0);
    mixes[unit].merge(mix);
    cells += static_cast<double>(partition.stats.rows.total() * table_.files()[partition.file].columns->width);
  }
  wanted_shards_ = shard_count(units_.size(), cells);
  MixedShards mixed = mixed_shards(mixes, wanted_shards_);
  unlimited_ = std::move(mixed.shards);
  shared_units_ = std::move(mixed.shared);
  limit_shards(max_shards_);
}

RowCounts DistributedDataset::rows_of(size_t shard) const {
  RowCounts rows;
  for (const Partition& partition : learning_task(shard).partitions) rows.merge(partition.stats.rows);
  return rows;
}

const std::vector<std::string>& DistributedDataset::placed() {
  std::vector<std::string> workers = workers_.names();
  if (workers == known_workers_ && !placed_.empty()) return placed_;
  Round inventory{.work = "inventory", .order = Round::Order::kEach};
  for (const std::string& worker : workers) {
    if (!placer_.knows(worker)) inventory.tasks.push_back({{}, worker});
  }
  size_t next = 0;
  inventory.take = [&](ByteView bytes) {
    const std::string& worker = inventory.tasks[next++].worker;
    placer_.note_held(worker, deserialise<std::vector<uint32_t>>(bytes));
  };
  run(inventory, 0, 0);
  known_workers_ = std::move(workers);
  placed_ = placer_.place(shards_, known_workers_);
  return placed_;
}

ShardTask DistributedDataset::task_of(std::span<const uint32_t> units, size_t number) const {
  ShardTask task{rule_, number};
  for (const uint32_t unit : units) std::ranges::copy(partitions_[unit], std::back_inserter(task.partitions));
  return task;
}

ShardTask DistributedDataset::learning_task(size_t shard) const {
  std::vector<uint32_t> units;
  std::ranges::set_union(shards_[shard], shared_units_, std::back_inserter(units));
  ShardTask task{rule_, shard};
  for (const uint32_t unit : units) {
    for (Partition partition : partitions_[unit]) {
      // The slices take turns at being first, since that one gets any odd row.
      if (std::ranges::binary_search(shared_units_, unit)) partition.slice = {(shard + unit) % shards(), shards()};
      partition.stats.rows = partition.slice.of(partition.stats.rows);
      task.partitions.push_back(partition);
    }
  }
  return task;
}

void DistributedDataset::run(Round round, double progress, uint64_t rows, const Workers::DoneVisitor& on_done) {
  round.table = table_.description();
  workers_.run(round, progress, rows, [&](size_t task, const std::string& worker, const WorkerNote& note) {
    decoded_files_.insert(note.decoded_files.begin(), note.decoded_files.end());
    if (on_done) on_done(task, worker, note);
  });
}

void DistributedDataset::run_shards(Round round, const std::function<ShardTask(size_t)>& make_task, double progress,
                                    uint64_t rows) {
  const std::vector<std::string> workers = placed();
  for (size_t s = 0; s < shards_.size(); ++s) round.tasks.push_back(make_task(s).on(table_, workers[s]));
  const bool surveys = round.work == "survey";
  run(std::move(round), progress, rows, [&](size_t shard, const std::string& worker, const WorkerNote& note) {
    if (surveys || worker != workers[shard] || !note.decoded_files.empty()) placer_.note_held(worker, shards_[shard]);
  });
}

void DistributedDataset::aggregate(const std::string& work, Bytes shared, const std::function<void(ByteView)>& take,
                                   double progress, uint64_t rows) {
  run_shards(
      {.work = work, .shared = std::move(shared), .take = take},
      [&](size_t shard) { return task_of(shards_[shard], shard); }, progress, rows);
}

void DistributedDataset::learn(Round round, double progress, uint64_t rows) {
  run_shards(std::move(round), [&](size_t shard) { return learning_task(shard); }, progress, rows);
}

std::vector<PlacedTask> DistributedDataset::by_unit() {
  std::vector<PlacedTask> tasks(units_.size());
  const std::vector<std::string> workers = placed();
  for (size_t s = 0; s < shards_.size(); ++s) {
    for (const uint32_t& unit : shards_[s]) tasks[unit] = {workers[s], task_of({&unit, 1}, s)};
  }
  std::erase_if(tasks, [](const PlacedTask& item) { return item.task.partitions.empty(); });
  return tasks;
}

std::vector<uint32_t> held_units(Store& store, const Table& table) {
  std::vector<uint32_t> held;
  const std::vector<Unit> units = units_of(table);
  for (uint32_t u = 0; u < units.size(); ++u) {
    const EntryId id =
        blocks_id(table.files()[units[u].file], units[u].partition == Unit::kWholeFile ? 0 : units[u].partition);
    if (store.disk() == nullptr || !stamp_of(store.disk()->folder().entry_path(id))) continue;
    store.hold(id);
    held.push_back(u);
  }
  return held;
}

}  // namespace headrace
