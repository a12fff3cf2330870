#include "analyze/describe/statistics.h"

#include <numeric>
#include "kernels/kernels.h"

namespace headrace {
namespace {

/// How many of a partition's most frequent categories keep their text.
constexpr size_t kNamedValues = 64;
constexpr size_t kMaxNames = 1024;

/// Returns how many distinct values a column can count exactly.
size_t capacity_of(const Schema& schema) { return fit_cells(1U << 20, schema.size(), 64, 1U << 16); }

uint64_t statistics_bytes(const Schema& schema) {
  // The 48 bytes cover a value's hash slots, count and quantile point, with copies while they are stored or merged.
  return schema.size() * (capacity_of(schema) * 48 + 8 * kKiB + sample_rows(schema.size()) * 16) + 4 * kMiB;
}

TableStatistics empty_statistics(const Schema& schema, const StatisticsRequest& request) {
  TableStatistics statistics{
      .pairs = PairSums(request.paired.size()),
      .sample = RowSample(request.relates_columns ? sample_rows(schema.size()) : 0, schema.size())};
  statistics.columns.resize(schema.size(), {.counts = ValueCounts(capacity_of(schema))});
  return statistics;
}

Quantiles exact_quantiles(const ValueCounts& counts) {
  std::vector<Quantiles::Point> points;
  for (const auto& [key, count] : counts.items()) points.emplace_back(std::bit_cast<double>(key), count);
  return Quantiles(std::move(points));
}

class Gatherer {
 public:
  Gatherer(const Kernels& kernels, const Schema& schema, const StatisticsRequest& request, uint64_t seed)
      : kernels_(kernels),
        schema_(schema),
        request_(request),
        access_(kernels),
        random_(seed),
        result_(empty_statistics(schema, request)),
        paired_(request.paired.size() * kMaxBlockRows) {
    for (size_t c = 0; c < schema.size(); ++c) runs_.emplace_back(capacity_of(schema), random_.next());
  }

  void add(const Block& block, RowList rows) {
    result_.rows += rows.size();
    sampled_.clear();
    for (size_t r = 0; request_.relates_columns && r < rows.size(); ++r) {
      const ptrdiff_t slot = result_.sample.offer(random_.next());
      if (slot >= 0) sampled_.emplace_back(r, slot);
    }
    std::fill_n(row_hashes_.begin(), rows.size(), 0);
    for (size_t c = 0; c < schema_.size(); ++c) {
      const bool is_number = kind_of(schema_[c].type) == CellKind::kNumber;
      const size_t present = is_number ? add_numbers(block, rows, c) : add_hashes(block, rows, c);
      ColumnStatistics& column = result_.columns[c];
      column.summary.rows += rows.size();
      column.summary.nulls += rows.size() - present;
      column.counts.add(std::span(keys_).first(present));
    }
    if (!request_.relates_columns) return;
    result_.pairs.add(paired_, rows.size());
    for (size_t r = 0; r < rows.size(); ++r) result_.row_hashes.push_back(mix64(row_hashes_[r]));
  }

  TableStatistics finish(const PartitionTail& tail) {
    for (size_t c = 0; c < schema_.size(); ++c) {
      ColumnStatistics& column = result_.columns[c];
      column.counts.finish();
      if (kind_of(schema_[c].type) == CellKind::kNumber && !column.counts.is_exact()) {
        column.quantiles = Quantiles(runs_[c], column.summary.moments.count);
        column.quantiles.thin(capacity_of(schema_) / 8);
      }
      if (tail.names[c].size() == 0 || schema_[c].type != ColumnType::kString) continue;
      std::vector<ValueCounts::Item> items = column.counts.items();
      std::ranges::sort(items, std::greater(),
                        [](const ValueCounts::Item& item) { return std::pair(item.count, item.key); });
      for (const auto& [key, count] : std::span(items).first(std::min(items.size(), kNamedValues))) {
        const auto hash = static_cast<uint32_t>(key);
        if (const std::string_view text = tail.names[c].find(hash); !text.empty()) column.names[hash] = text;
      }
    }
    result_.bad_rows = tail.bad_rows;
    result_.is_last = tail.is_last;
    return std::move(result_);
  }

 private:
  void mix_into_row(size_t row, uint64_t key) {
    row_hashes_[row] = std::rotl((row_hashes_[row] ^ key) * 0x9e3779b97f4a7c15ULL + 1, 29);
  }

  /// This and `add_hashes` put the keys of the non-missing cells in `keys_`, and return their number.
  size_t add_numbers(const Block& block, RowList rows, size_t c) {
    const double* numbers = access_.numbers(block.columns[c], block.rows, rows);
    for (const auto& [row, slot] : sampled_) result_.sample.set(slot, c, numbers[row]);
    if (const auto place = std::ranges::find(request_.paired, c); place != request_.paired.end())
      std::copy_n(numbers, rows.size(), &paired_[(place - request_.paired.begin()) * rows.size()]);
    size_t present = 0;
    for (size_t r = 0; r < rows.size(); ++r) {
      const uint64_t key = ColumnStatistics::key_of(numbers[r]);
      mix_into_row(r, key ^ key >> 32);
      keys_[present] = key;
      present_[present] = numbers[r];
      present += std::isnan(numbers[r]) ? 0 : 1;
    }
    ColumnStatistics& column = result_.columns[c];
    column.summary.moments.merge(CentralMoments::of(std::span(present_).first(present)));
    column.is_whole = column.is_whole && kernels_.range(present_.data(), present).whole;
    runs_[c].add(std::span(present_).first(present));
    return present;
  }

  size_t add_hashes(const Block& block, RowList rows, size_t c) {
    const uint32_t* hashes = access_.cell_hashes(block.columns[c], block.rows);
    for (const auto& [row, slot] : sampled_) {
      if (hashes[rows[row]] != kMissingCategory) result_.sample.set(slot, c, hashes[rows[row]]);
    }
    std::vector<uint64_t>& buckets = result_.columns[c].summary.buckets;
    buckets.resize(DriftSummary::kBuckets);
    size_t present = 0;
    for (size_t r = 0; r < rows.size(); ++r) {
      const uint32_t hash = hashes[rows[r]];
      mix_into_row(r, hash);
      keys_[present] = hash;
      present += hash != kMissingCategory ? 1 : 0;
    }
    for (const uint64_t hash : std::span(keys_).first(present)) ++buckets[hash % DriftSummary::kBuckets];
    return present;
  }

  const Kernels& kernels_;
  const Schema& schema_;
  const StatisticsRequest& request_;
  ColumnAccess access_;
  Random random_;
  TableStatistics result_;
  std::vector<RunSample> runs_;
  std::vector<double> paired_;
  std::vector<std::pair<size_t, size_t>> sampled_;  ///< Each sampled row of the block, with its slot in the sample.
  std::array<uint64_t, kMaxBlockRows> keys_{};
  std::array<uint64_t, kMaxBlockRows> row_hashes_{};
  std::array<double, kMaxBlockRows> present_{};
};

struct Found {
  size_t file;
  size_t partition;
  TableStatistics statistics;
};

Found statistics_of(BlockSource& source, BlockSource::Part& part, const StatisticsRequest& request) {
  const Table& table = source.table();
  // Like the cache entry, the seed depends only on the partition's rows.
  const uint64_t seed = part.key().low;
  const EntryId id{EntryKind::kSummary, digest_of(std::string("statistics"), part.key(), table.schema(),
                                                  request.relates_columns, request.paired)};
  auto statistics = source.store().get_or_build_value<TableStatistics>(id, table.files()[part.file].name, [&] {
    Gatherer gatherer(vector_kernels(), table.schema(), request, seed);
    return gatherer.finish(
        part.read([&](const Block& block, RowList rows) { gatherer.add(block, rows); }, request.keeps_blocks));
  });
  part.note(statistics.bad_rows, statistics.is_last);
  return {part.file, part.index, std::move(statistics)};
}

void merge(ColumnStatistics& total, const ColumnStatistics& part, bool is_number, size_t capacity) {
  total.summary.merge(part.summary);
  total.is_whole &= part.is_whole;
  total.counts.merge(part.counts);
  if (total.names.size() < kMaxNames) total.names.insert(part.names.begin(), part.names.end());
  if (!is_number) return;
  total.quantiles.merge(part.counts.is_exact() ? exact_quantiles(part.counts) : part.quantiles);
  if (total.quantiles.points().size() > capacity) total.quantiles.thin(capacity / 2);
}

}  // namespace

void DriftSummary::merge(const DriftSummary& other) {
  rows += other.rows;
  nulls += other.nulls;
  moments.merge(other.moments);
  buckets.resize(std::max(buckets.size(), other.buckets.size()));
  std::ranges::transform(other.buckets, buckets, buckets.begin(), std::plus());
}

HeldStatistics gather_statistics(BlockSource& source, const StatisticsRequest& request, const PartitionWatcher& watch) {
  const Schema& schema = source.table().schema();
  uint64_t hash_bytes = 0;
  for (const TableFile& file : source.table().files())
    hash_bytes = std::max(hash_bytes, request.relates_columns ? 24 * partition_rows(file.columns->width) : 0);
  MemoryBudget& budget = source.context().budget();
  budget.expect_more(2 * statistics_bytes(schema) + hash_bytes + source.reader_bytes());
  HeldStatistics held{budget.reserve(statistics_bytes(schema), "the columns' statistics"),
                      empty_statistics(schema, request)};
  TableStatistics& total = held.table;
  std::vector<size_t> all(schema.size());
  std::iota(all.begin(), all.end(), 0);
  source.aggregate<Found>(
      "summarising", statistics_bytes(schema) + hash_bytes,
      [&](BlockSource::Part& part) { return statistics_of(source, part, request); },
      [&](Found& found) {
        const TableStatistics part = std::move(found.statistics);
        watch(found.file, found.partition, part);
        total.rows += part.rows;
        total.pairs.merge(part.pairs);
        total.sample.merge(part.sample, all);
        for (size_t c = 0; c < schema.size(); ++c)
          merge(total.columns[c], part.columns.at(c), kind_of(schema[c].type) == CellKind::kNumber,
                capacity_of(schema));
      });
  total.sample.finish();
  return held;
}

}  // namespace headrace
