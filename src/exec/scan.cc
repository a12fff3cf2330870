#include "exec/scan.h"

#include <numeric>

#include "base/text.h"
#include "compute/block_codec.h"
#include "exec/order.h"

namespace headrace {
namespace {

constexpr size_t kWindowWords = 1U << 23;
constexpr size_t kMostWindowRows = 1U << 17;
constexpr size_t kWindowValues = 1U << 22;
constexpr double kSpanCells = 1U << 29;
constexpr double kSpanRows = 1U << 24;
constexpr double kSpanPartitions = 1U << 14;

constexpr unsigned bit(Side side) { return 1U << static_cast<unsigned>(side); }

uint64_t selected(unsigned sides, uint64_t fit, uint64_t validation, uint64_t test) {
  return ((sides & bit(Side::kFit)) != 0 ? fit : 0) + ((sides & bit(Side::kValidation)) != 0 ? validation : 0) +
         ((sides & bit(Side::kTest)) != 0 ? test : 0);
}

uint64_t selected(unsigned sides, const RowCounts& rows) {
  return selected(sides, rows.of(Side::kFit), rows.of(Side::kValidation), rows.of(Side::kTest));
}

/// Groups of items, balanced by rank if there is a seed and otherwise in their given order.
std::vector<std::vector<uint32_t>> group(const std::vector<double>& ranks, const std::vector<double>& loads,
                                         std::optional<uint64_t> seed) {
  std::vector<uint32_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  if (Random random(seed.value_or(0)); seed) order = balanced_order(ranks, random);
  return cut_evenly(order, loads);
}

std::optional<uint64_t> derive(std::optional<uint64_t> seed, uint64_t part) {
  return seed ? std::optional(combine(*seed, part)) : std::nullopt;
}

/// The splits and block lists of one span.
uint64_t span_bytes(const Dataset& dataset) {
  const auto rows = std::min<uint64_t>(dataset.totals().rows.total(), static_cast<uint64_t>(kSpanRows));
  return rows / 2 + std::min<uint64_t>(rows / block_rows(dataset.table().schema().size()), 1U << 14) * 128 + kMiB;
}

size_t target_rows(const Dataset& dataset, const FeatureShape& shape) {
  return std::min<uint64_t>(std::clamp(kWindowWords / shape.row_words(), size_t{256}, kMostWindowRows),
                            dataset.totals().rows.total() + kMaxBlockRows);
}

/// A window may exceed its target by one block.
size_t most_rows(const Dataset& dataset, const FeatureShape& shape) {
  size_t block = 0;
  for (const TableFile& file : dataset.table().files()) block = std::max(block, block_rows(file.columns->width));
  return target_rows(dataset, shape) + block;
}

size_t window_values(const Dataset& dataset) {
  return std::min<uint64_t>(kWindowValues, dataset.totals().sparse_values) + dataset.totals().most_sparse_values;
}

uint64_t worker_bytes(const Dataset& dataset) {
  return kMiB + dataset.table().schema().size() * 256 + dataset.totals().most_sparse_values * sizeof(SparseValue);
}

}  // namespace

uint64_t Scan::bytes(const Dataset& dataset, const FeatureShape& shape) {
  return FeatureBuffer::bytes(shape, most_rows(dataset, shape), window_values(dataset)) + span_bytes(dataset) +
         worker_bytes(dataset);
}

Scan::Scan(Context& context, Dataset& dataset, const Transforms& transforms, const LabelBinding& labels)
    : context_(context),
      dataset_(dataset),
      window_rows_(target_rows(dataset, labels.extend(transforms.shape()))),
      memory_(context.budget().reserve(bytes(dataset, labels.extend(transforms.shape())) - worker_bytes(dataset),
                                       "shuffling")),
      crew_(context.budget().reserve_crew(worker_bytes(dataset), context.pool().size(), "shuffling")),
      buffer_(labels.extend(transforms.shape()), most_rows(dataset, labels.extend(transforms.shape())),
              window_values(dataset)) {
  for (unsigned i = 0; i < crew_.count; ++i) {
    workers_.push_back({Binder(context.kernels(), transforms, dataset.table().schema(), labels), {}, {}, {}, {}});
  }
}

void Scan::run(const Pass& pass, uint64_t windows_done, const Consumer& consume) {
  const Sides fit = pass.rows == TrainingRows::kValidation ? 0 : bit(Side::kFit);
  const bool only_measures = pass.rows == TrainingRows::kValidation && !pass.shuffle_seed;
  const Sides validation =
      pass.rows == TrainingRows::kFit || (spares_validation_ && !only_measures) ? 0 : bit(Side::kValidation);
  scan(pass.name, fit | validation, pass.shuffle_seed, windows_done, consume);
}

void Scan::run_test_rows(const Consumer& consume) { scan("scoring", bit(Side::kTest), std::nullopt, 0, consume); }

void Scan::scan(const std::string& name, Sides sides, std::optional<uint64_t> seed, uint64_t windows_done,
                const Consumer& consume) {
  const uint64_t total = selected(sides, dataset_.totals().rows);
  context_.begin(name, static_cast<double>(total));
  if (resident_ == sides && !seed && windows_done == 0) {
    consume(buffer_.view(total), 1);
    context_.advance(static_cast<double>(total), total);
    return;
  }
  uint64_t number = 0;
  for (const std::vector<uint32_t>& span : plan_spans(sides, seed)) {
    open_span(span);
    const std::vector<Window> windows = plan_windows(sides, derive(seed, ~number));
    for (size_t w = 0; w < windows.size(); ++w) {
      uint64_t rows = 0;
      for (const BlockRef& ref : windows[w]) rows += ref.rows;
      const bool skipped = ++number <= windows_done;
      if (!skipped) {
        // A learner's first batches are small, so the first window is mixed row by row.
        const size_t granule = !seed ? kMaxBlockRows : number == 1 ? 1 : kGranule;
        resident_.reset();
        const Features features =
            load(windows[w], w + 1 < windows.size() ? &windows[w + 1] : nullptr, sides, derive(seed, number), granule);
        if (!seed && rows == total) resident_ = sides;
        consume(features, number);
      }
      context_.advance(static_cast<double>(rows), skipped ? 0 : rows);
    }
  }
  dataset_.store().end_pass();
}

std::vector<std::vector<uint32_t>> Scan::plan_spans(Sides sides, std::optional<uint64_t> seed) const {
  std::vector<uint32_t> wanted;
  std::vector<double> ranks;
  std::vector<double> loads;
  for (uint32_t i = 0; i < dataset_.partitions().size(); ++i) {
    const Partition& partition = dataset_.partitions()[i];
    if (selected(sides, partition.stats.rows) == 0) continue;
    const auto rows = static_cast<double>(partition.stats.rows.total());
    const double cells = rows * static_cast<double>(dataset_.table().files()[partition.file].columns->width) +
                         2 * static_cast<double>(partition.stats.sparse_values);
    wanted.push_back(i);
    ranks.push_back(partition.stats.label.mean);
    loads.push_back(std::max({cells / kSpanCells, rows / kSpanRows, 1 / kSpanPartitions}));
  }
  std::vector<std::vector<uint32_t>> spans = group(ranks, loads, seed);
  for (std::vector<uint32_t>& span : spans) {
    for (uint32_t& item : span) item = wanted[item];
    std::ranges::sort(span);
  }
  return spans;
}

void Scan::open_span(const std::vector<uint32_t>& span) {
  if (span == span_) return;
  open_.clear();
  span_.clear();
  open_ = dataset_.open(span);
  span_ = span;
}

std::vector<Scan::Window> Scan::plan_windows(Sides sides, std::optional<uint64_t> seed) const {
  std::vector<BlockRef> refs;
  std::vector<double> ranks;
  std::vector<double> loads;
  for (uint32_t p = 0; p < open_.size(); ++p) {
    for (uint32_t b = 0; b < open_[p].split.blocks.size(); ++b) {
      const BlockStats& stats = open_[p].split.blocks[b];
      const auto rows = static_cast<uint32_t>(selected(sides, stats.fit, stats.validation, stats.test));
      if (rows == 0) continue;
      refs.push_back({p, b, rows, stats.sparse_values});
      ranks.push_back(stats.label_rank);
      loads.push_back(std::max(rows / static_cast<double>(window_rows_), stats.sparse_values / double{kWindowValues}));
    }
  }
  std::vector<Window> windows;
  for (const std::vector<uint32_t>& items : group(ranks, loads, seed)) {
    Window& window = windows.emplace_back();
    for (const uint32_t item : items) window.push_back(refs[item]);
  }
  return windows;
}

Features Scan::load(const Window& window, const Window* next, Sides sides, std::optional<uint64_t> seed,
                    size_t granule) {
  std::vector<uint32_t> rows;
  std::vector<size_t> first_run{0};
  std::vector<size_t> first_value{0};
  for (const BlockRef& ref : window) {
    rows.push_back(ref.rows);
    first_run.push_back(first_run.back() + (ref.rows + granule - 1) / granule);
    first_value.push_back(first_value.back() + ref.sparse_values);
  }
  std::vector<uint32_t> starts(rows.size());
  std::exclusive_scan(rows.begin(), rows.end(), starts.begin(), 0U);
  const size_t total = starts.back() + rows.back();
  if (Random random(seed.value_or(0)); seed) starts = interleave(rows, granule, random);

  for (int attempt = 1;; ++attempt) {
    std::vector<uint8_t> failed(window.size());
    context_.timed("scan", [&] {
      context_.pool().for_each(window.size(), crew_.count, [&](size_t i, unsigned worker) {
        // The kernel fetches the next window from disk while this one is learned.
        for (size_t n = i; next != nullptr && n < next->size(); n += window.size()) {
          dataset_.store().prefetch(*open_[(*next)[n].partition].blocks, (*next)[n].block);
        }
        try {
          load_block(window[i], sides, {granule, std::span(starts).subspan(first_run[i])},
                     buffer_.values().data() + first_value[i], workers_[worker]);
        } catch (const Corrupt&) {
          if (attempt == kMostRepairs) throw;
          failed[i] = 1;
        }
      });
    });
    if (std::ranges::count(failed, 1) == 0) return buffer_.view(total);
    for (size_t i = 0; i < window.size(); ++i) {
      if (failed[i] != 0) dataset_.store().discard(open_[window[i].partition].blocks->id());
    }
    open_span(std::exchange(span_, {}));
  }
}

void Scan::load_block(const BlockRef& ref, Sides sides, const Placement& placement, SparseValue* values,
                      Worker& worker) {
  const OpenPartition& open = open_[ref.partition];
  const FileColumns& columns = *dataset_.table().files()[open.partition->file].columns;
  unpack_block(dataset_.store().read(*open.blocks, ref.block, worker.buffer), worker.stored);
  expect_intact(
      worker.stored.columns.size() == columns.indices.size() && worker.stored.rows == open.split.blocks[ref.block].rows,
      "a block does not match its summary");
  worker.block.rows = worker.stored.rows;
  worker.block.columns.assign(dataset_.table().schema().size(), {});
  for (size_t c = 0; c < columns.indices.size(); ++c)
    worker.block.columns[columns.indices[c]] = worker.stored.columns[c];

  worker.rows.resize(worker.block.rows);
  std::iota(worker.rows.begin(), worker.rows.end(), 0);
  if (ref.rows < worker.block.rows) {
    const size_t first = ref.block * block_rows(columns.width);
    size_t count = 0;
    for (size_t row = 0; row < worker.block.rows; ++row) {
      worker.rows[count] = static_cast<uint16_t>(row);
      count += (sides & bit(open.split.side(first + row))) != 0 ? 1 : 0;
    }
    worker.rows.resize(count);
  }
  worker.binder.bind(worker.block, worker.rows, placement, buffer_.view(0), values);
}

}  // namespace headrace
