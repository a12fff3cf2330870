#include "scan/dataset.h"

#include "base/text.h"
#include "runtime/os/machine.h"
#include "runtime/parallel_stage.h"

namespace headrace {
namespace {

/// With more partitions than this open at once, each read opens its file anew, to stay within the process's limit.
constexpr size_t kMaxOpenFiles = 256;
constexpr uint64_t kBytesPerPartition = 1024;
/// The memory for a window and a model with default settings. The true sizes are known only after reading.
constexpr uint64_t kOrdinaryLearnerBytes = 104 * kMiB;

uint64_t bookkeeping_bytes(const Table& table) {
  uint64_t partitions = 0;
  for (const TableFile& file : table.files())
    partitions += file.partitions > 0 ? file.partitions : file.bytes / kMiB + 1;
  return partitions * kBytesPerPartition + summary_bytes(table.schema());
}

}  // namespace

Dataset::Dataset(Context& context, Store& store, const Table& table, SplitRule rule, const RowMarks* marks)
    : context_(context),
      store_(store),
      table_(table),
      own_marks_(context),
      marks_(marks != nullptr ? *marks : own_marks_),
      rule_(std::move(rule)),
      loader_bytes_(PartitionLoader::bytes(table)) {
  reserve_memory();
  summarise();
}

Dataset::Dataset(Context& context, Store& store, const Table& table, SplitRule rule, RemoteRows& remote)
    : context_(context),
      store_(store),
      table_(table),
      own_marks_(context),
      marks_(own_marks_),
      rule_(std::move(rule)),
      loader_bytes_(PartitionLoader::bytes(table)),
      remote_(&remote) {
  reserve_memory();
  summarise();
}

Dataset::Dataset(Context& context, Store& store, const Table& table, const RowMarks& marks)
    : context_(context),
      store_(store),
      table_(table),
      own_marks_(context),
      marks_(marks),
      loader_bytes_(PartitionLoader::bytes(table)),
      is_shard_(true) {
  reserve_memory();
}

void Dataset::reserve_memory() {
  const uint64_t reading_bytes = remote_ != nullptr ? 2 * summary_bytes(table_.schema()) : loader_bytes_;
  const uint64_t bytes = reading_bytes + bookkeeping_bytes(table_);
  context_.budget().expect_more(bytes + kOrdinaryLearnerBytes);
  memory_ = context_.budget().reserve(bytes, "reading the data");
}

void Dataset::pause_reading() {
  store_.memory().clear();
  memory_ = {};
  memory_ = context_.budget().reserve(bookkeeping_bytes(table_), "reading the data");
}

void Dataset::resume_reading() {
  memory_ = {};
  reserve_memory();
}

void Dataset::resplit(SplitRule rule) {
  rule_ = std::move(rule);
  summarise();
}

void Dataset::summarise() {
  summary_ = {};
  Survey found = remote_ != nullptr ? remote_->survey(rule_) : read(read_tasks(table_, context_.pool().size()), false);
  own_marks_.adopt(found.tallies);
  summary_ = std::move(found.summary);
  for (const Partition& partition : found.partitions) {
    if (partition.stats.bad_rows > 0) with_bad_rows_[partition.file].insert(partition.index);
  }
  std::erase_if(found.partitions, [](const Partition& partition) { return partition.stats.rows.total() == 0; });
  show(rule_, std::move(found.partitions));
}

Survey Dataset::survey(SplitRule rule, std::span<const Unit> units) {
  rule_ = std::move(rule);
  return read(read_tasks(table_, units), true);
}

void Dataset::show(SplitRule rule, std::vector<Partition> partitions) {
  rule_ = std::move(rule);
  partitions_ = std::move(partitions);
  totals_ = {};
  for (const Partition& partition : partitions_) {
    totals_.rows.merge(partition.stats.rows);
    totals_.label.merge(partition.stats.label);
    totals_.sparse_values += partition.stats.sparse_values;
    totals_.max_sparse_values = std::max(totals_.max_sparse_values, partition.stats.max_sparse_values);
  }
}

Survey Dataset::read(const std::vector<ReadTask>& tasks, bool for_driver) {
  const std::vector<TableFile>& files = table_.files();
  // Hold the entries before building any, so that making room for one file never evicts another file of this job.
  for (const auto& [f, first, end] : tasks) {
    for (size_t p = first; p < end && (end != SIZE_MAX || store_.find(blocks_id(files[f], p))); ++p) {
      store_.hold(blocks_id(files[f], p));
      store_.hold(summary_id(files[f], rule_, marks_, {f, p}));
    }
  }
  double bytes = 0;
  for (const TableFile& file : files) bytes += static_cast<double>(file.bytes);
  context_.begin("reading", bytes);

  Survey found{table_.schema()};
  SummaryMerger merger(table_.schema());
  std::vector<size_t> task_files;
  std::ranges::transform(tasks, std::back_inserter(task_files), &ReadTask::file);
  std::vector<size_t> next_partitions;
  std::ranges::transform(tasks, std::back_inserter(next_partitions), &ReadTask::first);
  with_loaders(task_files, [&](size_t t, PartitionLoader& loader) {
    const ReadTask& task = tasks[t];
    for (size_t& p = next_partitions[t]; p < task.end; ++p) {
      if (const RowMarks::Tally tally = marks_.tally(task.file, p); for_driver && tally.rows > 0) {
        const std::scoped_lock lock(mutex_);
        found.tallies[{task.file, p}] = tally;
      }
      if (marks_.excludes(task.file, p)) continue;
      const auto [stats, summary] = loader.summarise(p, rule_);
      const std::scoped_lock lock(mutex_);
      const Projector::Serial merging;
      merger.add(summary, files[task.file].columns->indices);
      found.partitions.push_back({task.file, p, stats});
      if (for_driver) found.mixes[{task.file, p}] = LabelMix::of(summary.training.labels, stats.label);
      if (stats.is_last) break;
    }
  });
  found.summary = merger.finish();
  std::ranges::sort(found.partitions, {}, [](const Partition& p) { return std::pair(p.file, p.index); });
  return found;
}

void Dataset::for_each_row_key(const std::string& time, const PartitionLoader::KeyMaker& make,
                               const std::function<void(uint64_t)>& take) {
  SplitRule rule = rule_;
  if (!time.empty()) rule.cuts.time = time;
  uint64_t max_rows = 0;
  for (const Partition& partition : partitions_) max_rows = std::max(max_rows, partition.stats.rows.total());
  // A partition's keys wait in memory for their turn, so a round takes only as many as would fit with their loaders.
  const uint64_t key_bytes = max_rows * sizeof(uint64_t);
  const size_t round_size =
      std::clamp<uint64_t>(context_.budget().available() / (key_bytes + loader_bytes_), 1, context_.pool().size());
  const Reservation memory = context_.budget().reserve(round_size * key_bytes, "splitting");
  context_.begin("splitting", static_cast<double>(partitions_.size()));
  for (size_t first = 0; first < partitions_.size(); first += round_size) {
    const auto round = std::span(partitions_).subspan(first, std::min(round_size, partitions_.size() - first));
    std::vector<size_t> files;
    std::ranges::transform(round, std::back_inserter(files), &Partition::file);
    std::vector<std::vector<uint64_t>> keys(round.size());
    with_loaders(files,
                 [&](size_t i, PartitionLoader& loader) { keys[i] = loader.row_keys(round[i].index, rule, make); });
    for (const std::vector<uint64_t>& part : keys) {
      std::ranges::for_each(part, std::cref(take));
      context_.advance(1, part.size());
    }
  }
}

Digest Dataset::split_digest() const {
  std::vector<EntryId> ids;
  for (const Partition& partition : partitions_)
    ids.push_back(summary_id(table_.files()[partition.file], rule_, marks_, {partition.file, partition.index}));
  return digest_of(ids);
}

uint64_t Dataset::skipped_rows() const {
  uint64_t rows = totals_.rows.of(Side::kSkipped);
  for (const Partition& partition : partitions_) rows -= marks_.tally(partition.file, partition.index).out;
  return rows;
}

void Dataset::with_loaders(const std::vector<size_t>& task_files,
                           const std::function<void(size_t, PartitionLoader&)>& body) {
  if (task_files.empty()) return;
  context_.timed("read", [&] {
    run_tasks(context_, {.tasks = task_files.size(), .worker_bytes = loader_bytes_, .has_first_worker = true},
              [&](size_t task) {
                PartitionLoader loader(context_, store_, table_, marks_, task_files[task]);
                body(task, loader);
                const std::scoped_lock lock(mutex_);
                if (loader.decoded()) decoded_files_.insert(task_files[task]);
              });
  });
  table_.release_buffers();
  release_free_memory();
}

void Dataset::rebuild(const std::map<size_t, std::set<size_t>>& partitions_by_file, bool splits) {
  std::vector<size_t> task_files;
  std::vector<std::vector<size_t>> task_partitions;
  for (const auto& [file, partitions] : partitions_by_file) {
    const bool is_stream = table_.files()[file].partitions == 0;
    const size_t max_per_task = is_stream ? SIZE_MAX : partitions.size() / context_.pool().size() + 1;
    for (const size_t partition : partitions) {
      if (task_files.empty() || task_files.back() != file || task_partitions.back().size() == max_per_task) {
        task_files.push_back(file);
        task_partitions.emplace_back();
      }
      task_partitions.back().push_back(partition);
    }
  }
  with_loaders(task_files, [&](size_t task, PartitionLoader& loader) {
    for (const size_t partition : task_partitions[task]) {
      if (splits) {
        std::ignore = loader.summarise(partition, rule_);
      } else {
        loader.build_blocks(partition);
      }
    }
  });
}

std::vector<OpenPartition> Dataset::open(std::span<const uint32_t> indices) {
  std::vector<OpenPartition> opened(indices.size());
  for (int attempt = 0; attempt < kMaxRepairs; ++attempt) {
    std::map<size_t, std::set<size_t>> without_blocks;
    std::map<size_t, std::set<size_t>> without_split;
    context_.pool().for_each(indices.size(), context_.pool().size(), [&](size_t i, unsigned) {
      const Partition& partition = partitions_[indices[i]];
      const TableFile& file = table_.files()[partition.file];
      OpenPartition& open = opened[i];
      if (!open.blocks) open.blocks = store_.find(blocks_id(file, partition.index), indices.size() <= kMaxOpenFiles);
      if (open.partition != nullptr) return;
      if (auto split =
              store_.find_value<PartitionSplit>(summary_id(file, rule_, marks_, {partition.file, partition.index}))) {
        open.split = std::move(*split);
        partition.slice.apply(open.split);
        open.partition = &partition;
      }
    });
    for (size_t i = 0; i < indices.size(); ++i) {
      const Partition& partition = partitions_[indices[i]];
      if (!opened[i].blocks) without_blocks[partition.file].insert(partition.index);
      if (opened[i].partition == nullptr) without_split[partition.file].insert(partition.index);
    }
    if (without_blocks.empty() && without_split.empty()) return opened;
    if (attempt == 0 && !without_blocks.empty() && store_.recycle_span_scratch()) {
      for (OpenPartition& open : opened) open.blocks.reset();
      continue;
    }
    rebuild(without_blocks, false);
    rebuild(without_split, true);
  }
  throw Corrupt("entries vanish from the cache as soon as they are written");
}

void Dataset::expect_passes() {
  if (remote_ != nullptr) return;
  const bool will_decode = std::ranges::any_of(partitions_, [&](const Partition& partition) {
    return !store_.find(blocks_id(table_.files()[partition.file], partition.index));
  });
  // Leave room for the other threads: for their loaders if blocks must be decoded, and otherwise for small buffers.
  const uint64_t helpers = context_.pool().size() - 1;
  store_.memory().open(will_decode ? helpers * loader_bytes_
                                   : std::min(helpers * kMiB, context_.budget().limit() / 16));
}

void Dataset::report(CacheReport& report) const {
  const std::set<size_t>& decoded = remote_ != nullptr ? remote_->decoded_files() : decoded_files_;
  report.files_built += decoded.size();
  std::set<size_t> reused;
  std::set<size_t> damaged;
  for (const Partition& partition : partitions_) {
    if (!decoded.contains(partition.file)) reused.insert(partition.file);
    if (store_.was_damaged(blocks_id(table_.files()[partition.file], partition.index))) damaged.insert(partition.file);
  }
  report.files_reused += reused.size();
  for (const size_t f : decoded) {
    const TableFile& file = table_.files()[f];
    report.reasons.push_back(formatted("{}: {}", Path(file.name).filename().string(),
                                       damaged.contains(f) ? "its cache entry was damaged" : file.change));
  }
}

}  // namespace headrace
