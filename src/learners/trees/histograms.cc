#include "learners/trees/histograms.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <utility>

namespace headrace::trees {
namespace {

constexpr size_t kMinSlots = 2;
constexpr uint64_t kMaxPoolBytes = 256 * kMiB;
/// This many columns are updated together, so that rows in the same bin of one column do not wait for each other.
constexpr size_t kAbreastColumns = 8;
/// A further copy of a node's histograms pays for itself from this many rows on.
constexpr uint64_t kRowsForCopy = 1024;
constexpr size_t kPiecesForEachCopy = 6;

/// This loop takes most of the time of training. It is bound by its stores, which vectors would not make fewer.
template <size_t kColumns, size_t kStep>
[[gnu::noinline]] void add_rows(const uint8_t* const* columns, std::span<const uint16_t> rows,
                                const PackedSums* derivatives, PackedSums* __restrict histograms) {
  std::array<const uint8_t*, kColumns> bins;
  std::copy_n(columns, kColumns, bins.begin());
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t row = rows[i];
    const PackedSums sums = derivatives[i];
#pragma GCC unroll 8
    for (size_t c = 0; c < kColumns; ++c) histograms[c * kStep + bins[c][row]] += sums;
  }
}

}  // namespace

Histograms::Histograms(Context& context, ChunkStore& store, const Bins& bins, size_t nodes)
    : context_(context),
      store_(store),
      bins_(bins),
      wanted_nodes_(nodes),
      slot_cells_(std::max<size_t>(bins.size(), 1) * kColumnCells),
      workers_(context, store.layout().capacity() * 12, "growing trees",
               [rows = store.layout().capacity()] {
                 return Worker{std::vector<uint8_t>(rows), std::vector<uint16_t>(rows + 64),
                               std::vector<PackedSums>(rows)};
               }),
      reclaimer_(context.budget(), MemoryBudget::Reclaimer::Kind::kWorkerState, [this] {
        if (is_in_use_) return;
        cells_ = {};
        memory_ = {};
      }) {}

uint64_t Histograms::min_bytes(size_t columns) { return kMinSlots * columns * kColumnCells * sizeof(PackedSums); }

void Histograms::start_tree() {
  is_in_use_ = true;
  if (cells_.size() == 0) {
    MemoryBudget& budget = context_.budget();
    const uint64_t slot_bytes = slot_cells_ * sizeof(PackedSums);
    const uint64_t frame_bytes = store_.layout().bytes();
    const uint64_t one_copy = std::min(wanted_nodes_ * slot_bytes, budget.limit() / 8);
    const uint64_t all_copies = wanted_nodes_ * slot_bytes * (context_.pool().size() + 1) / 2;
    if (budget.unreserved() < one_copy + frame_bytes) store_.release_memory();
    const uint64_t room = budget.unreserved() - std::min(budget.unreserved(), frame_bytes);
    const uint64_t bytes = std::min({all_copies, kMaxPoolBytes, std::max(room / 2, std::min(room, one_copy))});
    const size_t slots = std::max<size_t>(bytes / slot_bytes, kMinSlots);
    memory_ = budget.reserve(slots * slot_bytes, "histograms");
    cells_ = Pages<PackedSums>(slots * slot_cells_);
  }
  free_.resize(size());
  std::iota(free_.rbegin(), free_.rend(), 0);
}

Histograms::Slot Histograms::take() {
  const Slot slot = free_.back();
  free_.pop_back();
  return slot;
}

void Histograms::fill(const Window& window, const Route& route, const SplitSearch& search,
                      std::span<const Slot> slots) {
  // Threads take different rows if there is room and work for a copy each, and otherwise different columns.
  const size_t groups = (window.columns.size() + kAbreastColumns - 1) / kAbreastColumns;
  const size_t threads = workers_.prepare(std::max<uint64_t>(window.rows * groups / 4096, 1));
  const size_t copies =
      std::min<uint64_t>({threads, 1 + free_.size() / slots.size(), 1 + window.rows / slots.size() / kRowsForCopy});
  const size_t slices = std::clamp<size_t>(threads / copies, 1, groups);
  copies_.assign(1, {slots.begin(), slots.end()});
  for (size_t copy = 1; copy < copies; ++copy) {
    const auto spare = std::span(free_).last(copy * slots.size()).first(slots.size());
    copies_.emplace_back(spare.begin(), spare.end());
  }

  bool is_first_batch = true;
  store_.for_each_batch(window.chunks, [&](std::span<Frame* const> frames) {
    const std::vector<RowRange> pieces = cut_frames(frames, copies > 1 ? kPiecesForEachCopy * copies : 1);
    std::vector<std::atomic<size_t>> next_pieces(slices);
    // Threads that are only imagined run one after the other, so the first would take every piece.
    const size_t max_pieces = context_.pool().is_concurrent() ? pieces.size() : (pieces.size() + copies - 1) / copies;
    workers_.for_each(copies * slices, [&](size_t task, Worker& worker) {
      const size_t slice = task % slices;
      const size_t first = window.columns.size() * slice / slices;
      const auto columns = window.columns.subspan(first, window.columns.size() * (slice + 1) / slices - first);
      const std::vector<Slot>& own_slots = copies_[task / slices];
      for (size_t node = 0; is_first_batch && node < own_slots.size(); ++node) {
        for (size_t c = 0; c < columns.size(); ++c)
          std::fill_n(of(own_slots[node], first + c), bins_[columns[c]].bins, 0);
      }
      for (size_t taken = 0; taken < max_pieces; ++taken) {
        const size_t piece = next_pieces[slice]++;
        if (piece >= pieces.size()) break;
        add_piece(pieces[piece], window.output, route, search, own_slots, columns, first, worker);
      }
    });
    is_first_batch = false;
  });
}

void Histograms::add_piece(const RowRange& piece, size_t output, const Route& route, const SplitSearch& search,
                           std::span<const Slot> slots, std::span<const uint32_t> columns, size_t first_place,
                           Worker& worker) const {
  const TreeKernels& kernels = vector_kernels().tree;
  const size_t stride = store_.layout().stride();
  const size_t rows = whole_tiles(piece.rows);
  const uint8_t* bins = piece.frame->bins(Access::kRead) + piece.first;
  const Derivatives derivatives = piece.frame->derivatives(output, Access::kRead);
  uint8_t* nodes = worker.nodes.data();
  route.follow(bins, stride, rows, nodes);
  std::transform(nodes, nodes + rows, derivatives.dropped + piece.first, nodes, std::bit_or<uint8_t>());

  std::array<size_t, Route::kMaxLeaves + 1> starts{};
  for (size_t node = 0; node < slots.size(); ++node)
    starts[node + 1] =
        starts[node] + kernels.find_rows(nodes, rows, static_cast<uint8_t>(node), &worker.rows[starts[node]]);
  const std::span found(worker.rows.data(), starts[slots.size()]);
  kernels.pack_derivatives(found, derivatives.gradients + piece.first, derivatives.hessians + piece.first,
                           search.gradient_scale(), search.hessian_scale(), worker.derivatives.data());

  static constexpr auto kAdders = []<size_t... kCounts>(std::index_sequence<kCounts...>) {
    return std::array{add_rows<kCounts + 1, kColumnCells>...};
  }(std::make_index_sequence<kAbreastColumns>());
  for (size_t first = 0, count = 0; first < columns.size(); first += count) {
    // The groups are of about the same size, since a small one is slow.
    const size_t left = columns.size() - first;
    count = left / ((left + kAbreastColumns - 1) / kAbreastColumns);
    std::array<const uint8_t*, kAbreastColumns> group{};
    for (size_t c = 0; c < count; ++c) group[c] = bins + columns[first + c] * stride;
    for (size_t node = 0; node < slots.size(); ++node) {
      kAdders[count - 1](group.data(), found.subspan(starts[node], starts[node + 1] - starts[node]),
                         worker.derivatives.data() + starts[node], of(slots[node], first_place + first));
    }
  }
}

PackedSums Histograms::total(size_t bins) const {
  PackedSums sum = 0;
  for (const std::vector<Slot>& slots : copies_) sum = std::accumulate(of(slots[0], 0), of(slots[0], 0) + bins, sum);
  return sum;
}

void Histograms::collect(size_t node, size_t place, size_t bins) const {
  PackedSums* sums = of(copies_[0][node], place);
  for (size_t copy = 1; copy < copies_.size(); ++copy)
    std::transform(sums, sums + bins, of(copies_[copy][node], place), sums, std::plus());
}

}  // namespace headrace::trees
