#include "scan/scan.h"

#include <numeric>

#include "base/text.h"
#include "gpu/feed.h"
#include "kernels/block_codec.h"
#include "kernels/kernels.h"
#include "scan/order.h"

namespace headrace {
namespace {

constexpr size_t kWindowWords = 1U << 23;
constexpr size_t kMaxWindowRows = 1U << 17;
constexpr size_t kWindowValues = 1U << 22;
constexpr double kSpanCells = 1U << 29;
constexpr double kSpanRows = 1U << 24;
constexpr double kSpanPartitions = 1U << 14;
/// The page cache is bypassed if the blocks exceed this many times the machine's memory, since few reads would hit it.
constexpr double kMaxPageCaches = 2;
/// This many windows come from disk while one is learned. With two, the disk stays busy when one of them is late.
constexpr size_t kWindowsAhead = 2;

constexpr unsigned bit(Side side) { return 1U << static_cast<unsigned>(side); }

uint64_t selected(unsigned sides, uint64_t fit, uint64_t validation, uint64_t test) {
  return ((sides & bit(Side::kFit)) != 0 ? fit : 0) + ((sides & bit(Side::kValidation)) != 0 ? validation : 0) +
         ((sides & bit(Side::kTest)) != 0 ? test : 0);
}

uint64_t selected(unsigned sides, const RowCounts& rows) {
  return selected(sides, rows.of(Side::kFit), rows.of(Side::kValidation), rows.of(Side::kTest));
}

unsigned sides_of(const Pass& pass, bool holds_out_validation) {
  const unsigned fit = pass.rows == TrainingRows::kValidation ? 0 : bit(Side::kFit);
  const bool only_measures = pass.rows == TrainingRows::kValidation && !pass.shuffle_seed;
  const bool skips_validation = pass.rows == TrainingRows::kFit || (holds_out_validation && !only_measures);
  return fit | (skips_validation ? 0 : bit(Side::kValidation));
}

/// A learner's first batches are small, so the first window is mixed row by row.
size_t granule_of(std::optional<uint64_t> seed, bool is_first) {
  if (!seed) return kMaxBlockRows;
  return is_first ? 1 : kGranule;
}

/// Cuts items into groups of about equal load. They are balanced by rank if there is a seed, and otherwise stay in
/// order.
std::vector<std::vector<uint32_t>> group(const std::vector<double>& ranks, const std::vector<double>& loads,
                                         std::optional<uint64_t> seed) {
  std::vector<uint32_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  if (seed) {
    Random random(*seed);
    order = balanced_order(ranks, random);
  }
  return cut_evenly(order, loads);
}

std::optional<uint64_t> derive(std::optional<uint64_t> seed, uint64_t part) {
  return seed ? std::optional(combine(*seed, part)) : std::nullopt;
}

LabelBinding with_rule(LabelBinding labels, const Dataset& dataset) {
  labels.aliases = dataset.rule().adjustments.label_aliases;
  labels.exposure = dataset.rule().exposure;
  labels.exposure_power = dataset.rule().exposure_power;
  if (!labels.lists.empty()) labels.keys = {labels.lists};
  return labels;
}

/// Returns the memory for the splits and block lists of one span.
uint64_t span_bytes(const Dataset& dataset) {
  const auto rows = std::min<uint64_t>(dataset.totals().rows.total(), static_cast<uint64_t>(kSpanRows));
  const uint64_t blocks =
      rows / block_rows(dataset.table().schema().size()) + dataset.totals().sparse_values / kMaxBlockValues;
  return rows / 2 + std::min<uint64_t>(blocks, 1U << 14) * 128 + kMiB;
}

size_t target_rows(const Dataset& dataset, const FeatureShape& shape) {
  return std::min<uint64_t>(std::clamp(kWindowWords / shape.row_words(), size_t{256}, kMaxWindowRows),
                            dataset.totals().rows.total() + kMaxBlockRows);
}

/// Returns the maximum rows of a window, which may exceed its target by one block.
size_t max_window_rows(const Dataset& dataset, const FeatureShape& shape) {
  size_t block = 0;
  for (const TableFile& file : dataset.table().files()) block = std::max(block, block_rows(file.columns->width));
  return target_rows(dataset, shape) + block;
}

size_t window_values(const Dataset& dataset) {
  return std::min<uint64_t>(kWindowValues, dataset.totals().sparse_values) + dataset.totals().max_sparse_values;
}

uint64_t worker_bytes(const Dataset& dataset) {
  return 3 * kMiB / 2 + dataset.table().schema().size() * 448 +
         dataset.totals().max_sparse_values * sizeof(SparseValue);
}

uint64_t buffer_bytes(const Dataset& dataset, const FeatureShape& shape) {
  return FeatureBuffer::bytes(shape, max_window_rows(dataset, shape), window_values(dataset)) +
         max_window_rows(dataset, shape) * sizeof(uint64_t) + span_bytes(dataset);
}

GroupedRows::Sizes grouping_sizes(const Dataset& dataset, size_t window_rows) {
  const PartitionStats& totals = dataset.totals();
  return {window_rows, totals.rows.training(), totals.sparse_values, totals.max_sparse_values};
}

}  // namespace

uint64_t Scan::bytes(const Dataset& dataset, const FeatureShape& shape) {
  const LabelBinding labels = with_rule({.lists = dataset.rule().group}, dataset);
  const uint64_t grouping =
      labels.lists.empty() ? 0 : GroupedRows::bytes(shape, grouping_sizes(dataset, target_rows(dataset, shape)));
  return buffer_bytes(dataset, labels.extend(shape)) + worker_bytes(dataset) + grouping;
}

Scan::Scan(Context& context, Dataset& dataset, const Transforms& transforms, const LabelBinding& labels)
    : context_(context),
      dataset_(dataset),
      transforms_(transforms),
      dense_features_(transforms.shape().dense),
      labels_(with_rule(labels, dataset)),
      window_rows_(target_rows(dataset, labels_.extend(transforms.shape()))),
      memory_(context.budget().reserve(buffer_bytes(dataset, labels_.extend(transforms.shape())), "shuffling")),
      buffer_(labels_.extend(transforms.shape()), max_window_rows(dataset, labels_.extend(transforms.shape())),
              window_values(dataset)),
      ids_(max_window_rows(dataset, labels_.extend(transforms.shape()))),
      workers_(context, worker_bytes(dataset), "shuffling",
               [this] { return Worker{Binder(vector_kernels(), transforms_, dataset_.table().schema(), labels_)}; }) {
  if (!labels_.lists.empty()) grouped_.emplace(context, transforms.shape(), grouping_sizes(dataset, window_rows_));
}

Features Scan::view(size_t rows) const {
  Features features = buffer_.view(rows);
  if (!labels_.exposure.empty()) features.exposures = features.dense_column(dense_features_);
  if (grouped_) features.list_starts = features.dense_column(dense_features_);
  if (identifies_rows_) features.ids = ids_.data();
  return features;
}

Scan::~Scan() = default;

uint64_t Scan::rows_in(const Pass& pass, bool holds_out_validation, const RowCounts& rows) {
  return selected(sides_of(pass, holds_out_validation), rows);
}

void Scan::run(const Pass& pass, uint64_t windows_done, const Consumer& consume) {
  gpu_ = pass.gpu;
  identifies_rows_ = pass.identifies_rows && !grouped_;
  if (grouped_)
    return scan_lists(pass.name, sides_of(pass, holds_out_validation_), pass.shuffle_seed, windows_done, consume);
  scan(pass.name, sides_of(pass, holds_out_validation_), pass.shuffle_seed, windows_done, consume);
}

void Scan::run_row_range(const Pass& pass, uint64_t first, uint64_t end, const Consumer& consume) {
  if (grouped_) return run(pass, 0, consume);
  gpu_ = pass.gpu;
  identifies_rows_ = pass.identifies_rows;
  scan_range(sides_of(pass, holds_out_validation_), pass.shuffle_seed, first, end, consume);
}

void Scan::run_test_row_range(std::optional<uint64_t> shuffle_seed, uint64_t first, uint64_t end,
                              const Consumer& consume) {
  gpu_ = nullptr;
  identifies_rows_ = false;
  scan_range(bit(Side::kTest), shuffle_seed, first, end, consume);
}

void Scan::scan_range(Sides sides, std::optional<uint64_t> seed, uint64_t first, uint64_t end,
                      const Consumer& consume) {
  resident_.reset();
  uint64_t row = 0;
  for (const std::vector<uint32_t>& span : plan_spans(sides, seed)) {
    uint64_t span_end = row;
    for (const uint32_t p : span) span_end += selected(sides, dataset_.partitions()[p].stats.rows);
    const bool overlaps_stretch = row < end && span_end > first;
    if (!overlaps_stretch) {
      row = span_end;
      continue;
    }
    open_span(span);
    const std::vector<Window> windows = plan_windows(sides, derive(seed, ~row));
    std::optional<Layout> layout;
    for (size_t w = 0; w < windows.size(); ++w) {
      const uint64_t start = row;
      for (const BlockRef& ref : windows[w]) row += ref.rows;
      const uint64_t from = std::max(start, first);
      if (from >= std::min(row, end)) continue;
      const Window* next = row < end && w + 1 < windows.size() ? &windows[w + 1] : nullptr;
      const Features features = load(windows[w], sides, derive(seed, start), granule_of(seed, start == 0),
                                     {next, {next, next != nullptr ? 1U : 0U}, derive(seed, row), layout});
      consume(features.slice(from - start, std::min(row, end) - from), 0);
      context_.check_cancelled();
    }
    row = span_end;
  }
  dataset_.store().end_pass();
}

void Scan::run_test_rows(const Consumer& consume, std::optional<uint64_t> shuffle_seed) {
  gpu_ = nullptr;
  identifies_rows_ = false;
  scan("scoring", bit(Side::kTest), shuffle_seed, 0, consume);
}

void Scan::scan(const std::string& name, Sides sides, std::optional<uint64_t> seed, uint64_t windows_done,
                const Consumer& consume) {
  const uint64_t total = selected(sides, dataset_.totals().rows);
  context_.begin(name, static_cast<double>(total));
  if (resident_ == ResidentRows{sides, gpu_ != nullptr, identifies_rows_} && !seed && windows_done == 0) {
    consume(gpu_ != nullptr ? feed_->window(total) : view(total), 1);
    context_.advance(static_cast<double>(total), total);
    return;
  }
  uint64_t number = 0;
  for (const std::vector<uint32_t>& span : plan_spans(sides, seed)) {
    open_span(span);
    const std::vector<Window> windows = plan_windows(sides, derive(seed, ~number));
    std::optional<Layout> layout;
    size_t asked = 0;  // The windows before this one have been prefetched.
    for (size_t w = 0; w < windows.size(); ++w) {
      uint64_t rows = 0;
      for (const BlockRef& ref : windows[w]) rows += ref.rows;
      ++number;
      const bool skipped = number <= windows_done;
      if (!skipped) {
        resident_.reset();
        const size_t first_unasked = std::max(w + 1, asked);
        asked = std::min(w + 1 + kWindowsAhead, windows.size());
        const NextWindow next{w + 1 < windows.size() ? &windows[w + 1] : nullptr,
                              std::span(windows).first(asked).subspan(first_unasked), derive(seed, number + 1), layout};
        const Features features = load(windows[w], sides, derive(seed, number), granule_of(seed, number == 1), next);
        if (!seed && rows == total) resident_ = ResidentRows{sides, gpu_ != nullptr, identifies_rows_};
        consume(features, number);
      }
      context_.advance(static_cast<double>(rows), skipped ? 0 : rows);
    }
  }
  dataset_.store().end_pass();
}

void Scan::scan_lists(const std::string& name, Sides sides, std::optional<uint64_t> seed, uint64_t windows_done,
                      const Consumer& consume) {
  std::vector<const GroupedRows::Pile*> windows;
  for (const Side side : {Side::kFit, Side::kValidation}) {
    if ((sides & bit(side)) == 0) continue;
    if (!piles_.contains(side)) {
      piles_[side] = grouped_->gather([&](const GroupedRows::WindowVisitor& visit) {
        scan("grouping", bit(side), std::nullopt, 0, [&](const Features& rows, uint64_t) { visit(rows); });
      });
      resident_.reset();
    }
    for (const GroupedRows::Pile& pile : piles_[side]) windows.push_back(&pile);
  }
  if (seed) Random(*seed).shuffle(windows);
  context_.begin(name, static_cast<double>(selected(sides, dataset_.totals().rows)));
  for (size_t w = 0; w < windows.size(); ++w) {
    const Features features = view(windows[w]->rows);
    const bool skipped = w < windows_done;
    if (!skipped) {
      context_.timed("scan", [&] { grouped_->load(*windows[w], seed.value_or(0), features); });
      consume(features, w + 1);
    }
    context_.advance(static_cast<double>(features.rows), skipped ? 0 : features.rows);
  }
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

void Scan::choose_reading() {
  double bytes = 0;
  double rows = 0;
  uint64_t largest = 0;
  for (const OpenPartition& open : open_) {
    bytes += static_cast<double>(open.blocks->chunk_bytes(0));
    rows += open.split.blocks.at(0).rows;
    largest = std::max(largest, open.blocks->chunk_bytes(0));
  }
  const double all_bytes = bytes / rows * static_cast<double>(dataset_.totals().rows.total());
  if (all_bytes > kMaxPageCaches * static_cast<double>(context_.machine_memory()))
    dataset_.store().bypass_page_cache(largest);
}

std::vector<Scan::Window> Scan::plan_windows(Sides sides, std::optional<uint64_t> seed) const {
  std::vector<BlockRef> refs;
  std::vector<double> ranks;
  std::vector<double> loads;
  for (uint32_t p = 0; p < open_.size(); ++p) {
    uint32_t next_row = 0;
    for (uint32_t b = 0; b < open_[p].split.blocks.size(); ++b) {
      const BlockStats& stats = open_[p].split.blocks[b];
      const uint32_t first_row = std::exchange(next_row, next_row + stats.rows);
      const auto rows = static_cast<uint32_t>(selected(sides, stats.fit, stats.validation, stats.test));
      if (rows == 0) continue;
      refs.push_back({p, b, first_row, rows, stats.sparse_values});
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

Scan::Layout::Layout(const Window& window, std::optional<uint64_t> seed, size_t run_rows) : granule(run_rows) {
  std::vector<uint32_t> counts;
  for (const BlockRef& ref : window) {
    starts.push_back(static_cast<uint32_t>(rows));
    rows += ref.rows;
    counts.push_back(ref.rows);
    first_run.push_back(first_run.back() + (ref.rows + granule - 1) / granule);
    first_value.push_back(first_value.back() + ref.sparse_values);
  }
  if (seed) {
    Random random(*seed);
    starts = interleave(counts, granule, random);
  }
}

Features Scan::load(const Window& window, Sides sides, std::optional<uint64_t> seed, size_t granule,
                    const NextWindow& next) {
  const Layout layout = next.layout ? std::move(*next.layout) : Layout(window, seed, granule);
  next.layout.reset();
  choose_reading();
  Window prefetched;
  for (const Window& later : next.prefetched) prefetched.insert(prefetched.end(), later.begin(), later.end());
  for (int attempt = 1;; ++attempt) {
    std::vector<uint8_t> failed(window.size());
    const BlockReader read = [&](size_t i, unsigned worker) -> const Block* {
      for (size_t n = i * prefetched.size() / window.size(); n < (i + 1) * prefetched.size() / window.size(); ++n)
        dataset_.store().prefetch(*open_[prefetched[n].partition].blocks, prefetched[n].block);
      try {
        return &read_block(window[i], workers_[worker]);
      } catch (const Corrupt&) {
        if (attempt == kMaxRepairs) throw;
        failed[i] = 1;
        return nullptr;
      }
    };
    const auto bind = [&](size_t i, unsigned id) {
      Worker& worker = workers_[id];
      const InStage stage("transform");
      const Block* block = read(i, id);
      if (block == nullptr) return;
      const RowList rows = select_rows(window[i], sides, worker);
      const Placement placement{granule, layout.starts_of(i)};
      worker.binder.bind(*block, rows, placement, view(0), buffer_.values().data() + layout.first_value[i]);
      if (identifies_rows_) write_ids(window[i], rows, placement);
    };
    context_.timed("scan", [&] {
      if (gpu_ != nullptr) {
        feed(window, sides, layout, read);
      } else {
        context_.pool().for_each(window.size() + 1, workers_.prepare(window.size()), [&](size_t task, unsigned id) {
          if (task > 0) return bind(task - 1, id);
          if (next.window != nullptr) next.layout.emplace(*next.window, next.seed, granule_of(next.seed, false));
        });
      }
    });
    if (std::ranges::count(failed, 1) == 0) return gpu_ != nullptr ? feed_->window(layout.rows) : view(layout.rows);
    for (size_t i = 0; i < window.size(); ++i) {
      if (failed[i] != 0) dataset_.store().discard(open_[window[i].partition].blocks->id());
    }
    open_span(std::exchange(span_, {}));
  }
}

void Scan::write_ids(const BlockRef& ref, RowList rows, const Placement& placement) {
  const Partition& partition = *open_[ref.partition].partition;
  const uint64_t partition_hash = combine(partition.file, partition.index);
  for (size_t r = 0; r < rows.size(); ++r)
    ids_[placement.starts[r / placement.granule] + r % placement.granule] =
        combine(partition_hash, ref.first_row + rows[r]);
}

void Scan::feed(const Window& window, Sides sides, const Layout& layout, const BlockReader& read) {
  if (!feed_) {
    feed_ = std::make_unique<Feed>(context_, *gpu_, transforms_, dataset_.table().schema(), labels_,
                                   max_window_rows(dataset_, transforms_.shape()), window_values(dataset_));
  }
  std::vector<Feed::Parcel> parcels;
  for (size_t i = 0; const BlockRef& ref : window) {
    const OpenPartition& open = open_[ref.partition];
    parcels.push_back({{open.blocks->id().key, ref.block},
                       open.blocks->chunk_bytes(ref.block),
                       ref.rows,
                       ref.rows == open.split.blocks[ref.block].rows,
                       layout.starts_of(i),
                       layout.first_value[i]});
    ++i;
  }
  feed_->load(parcels, layout.granule,
              {read, [&](size_t i, unsigned worker) { return select_rows(window[i], sides, workers_[worker]); },
               [&](size_t tasks) { return workers_.prepare(tasks); }});
}

const Block& Scan::read_block(const BlockRef& ref, Worker& worker) {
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
  return worker.block;
}

RowList Scan::select_rows(const BlockRef& ref, Sides sides, Worker& worker) const {
  const OpenPartition& open = open_[ref.partition];
  const size_t rows = open.split.blocks[ref.block].rows;
  worker.rows.resize(rows);
  std::iota(worker.rows.begin(), worker.rows.end(), 0);
  if (ref.rows == rows) return worker.rows;
  size_t count = 0;
  for (size_t row = 0; row < rows; ++row) {
    worker.rows[count] = static_cast<uint16_t>(row);
    count += (sides & bit(open.split.side(ref.first_row + row))) != 0 ? 1 : 0;
  }
  return std::span(worker.rows).first(count);
}

}  // namespace headrace
