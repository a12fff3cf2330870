// Sums the derivatives of a window's rows into a histogram for each node and column.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/binned_forest.h"
#include "learners/trees/chunk_store.h"
#include "learners/trees/split_search.h"
#include "runtime/worker_states.h"

namespace headrace::trees {

/// The rows and columns that one tree is grown on.
struct Window {
  std::span<const uint32_t> chunks;
  uint64_t rows = 0;
  std::span<const uint32_t> columns;
  size_t output = 0;
};

/// A pool of slots, each of which holds a node's histograms. Its size follows from the budget, and changes only the
/// speed, since the sums are exact.
class Histograms {
 public:
  using Slot = uint32_t;

  /// `nodes` is how many slots a tree needs to grow a whole level in one sweep.
  Histograms(Context& context, ChunkStore& store, const Bins& bins, size_t nodes);

  /// Returns the memory that it cannot do without.
  [[nodiscard]] static uint64_t min_bytes(size_t columns);

  /// Makes the pool if there is none. Until `finish_tree`, the budget cannot reclaim it.
  void start_tree();
  void finish_tree() { is_in_use_ = false; }

  [[nodiscard]] size_t size() const { return cells_.size() / slot_cells_; }
  [[nodiscard]] size_t free_slots() const { return free_.size(); }
  [[nodiscard]] Slot take();
  void give_back(Slot slot) { free_.push_back(slot); }
  /// Returns the histogram of the column at `place` among the window's.
  [[nodiscard]] PackedSums* of(Slot slot, size_t place) const {
    return &cells_[slot * slot_cells_ + place * kColumnCells];
  }

  /// Sums the rows that `route` sends to node i. `collect` must follow for each slot and column, before any slot is
  /// taken.
  void fill(const Window& window, const Route& route, const SplitSearch& search, std::span<const Slot> slots);
  /// Returns the sum over all rows of the last `fill`'s first node, before it is collected. `bins` is the size of the
  /// first column.
  [[nodiscard]] PackedSums total(size_t bins) const;
  /// Completes a column of the last `fill`'s node i. Thread-safe for different arguments.
  void collect(size_t node, size_t place, size_t bins) const;

 private:
  /// The padding keeps the histograms of neighbouring columns in different sets of the CPU's cache.
  static constexpr size_t kColumnCells = kByteValues + 8;

  struct Worker {
    std::vector<uint8_t> nodes;
    std::vector<uint16_t> rows;
    std::vector<PackedSums> derivatives;
  };

  void add_piece(const RowRange& piece, size_t output, const Route& route, const SplitSearch& search,
                 std::span<const Slot> slots, std::span<const uint32_t> columns, size_t first_place,
                 Worker& worker) const;

  Context& context_;
  ChunkStore& store_;
  const Bins& bins_;
  const size_t wanted_nodes_;
  const size_t slot_cells_;
  WorkerStates<Worker> workers_;
  Reservation memory_;
  Pages<PackedSums> cells_;
  std::vector<Slot> free_;
  /// The last `fill`'s slots. Threads that share a column add to different copies, and copy 0 is the caller's.
  std::vector<std::vector<Slot>> copies_;
  bool is_in_use_ = false;
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace::trees
