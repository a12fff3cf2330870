// Holds decoded cells, for Parquet files whose columns do not fit in memory side by side.
#pragma once

#include <functional>

#include "io/source_reader.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Holds a run of rows whose columns are decoded one group at a time. It keeps each group as packed blocks, and reads
/// them back as whole rows. The blocks stay in memory as far as the budget has room, and otherwise go to a scratch
/// file.
class ColumnStage {
 public:
  /// Fills a batch of one group's columns with the next rows: at least one, and at most `max_rows`.
  using Decoder = std::function<void(size_t max_rows, Batch&)>;

  ColumnStage(const ReadJob& job, uint64_t rows);
  ColumnStage(const ColumnStage&) = delete;
  ColumnStage& operator=(const ColumnStage&) = delete;
  ~ColumnStage();

  /// Decodes and stores one group for the whole run. `indices` says which columns of `whole` the decoder gives.
  void add_group(std::vector<size_t> indices, const Batch& whole, const Decoder& decode);
  /// How much one call of `read` can give, starting at some row.
  struct Extent {
    size_t rows = 0;
    uint64_t sparse_bytes = 0;  ///< An upper bound.
  };
  [[nodiscard]] Extent extent_at(uint64_t first) const;
  /// Appends `count` rows from row `first` of the run. They must lie within `extent_at(first)`.
  void read(uint64_t first, size_t count, Batch& batch);
  /// Adds the names of all categories in the run to the batch's columns.
  void merge_names_into(Batch& batch) const;

 private:
  struct Piece {
    uint64_t first_row;
    uint64_t end_row;
    const std::byte* in_memory;  ///< Null if the piece is in the scratch file.
    uint64_t address;
    size_t size;
    uint64_t sparse_bytes;
  };
  struct Group {
    [[nodiscard]] const Piece& piece_at(uint64_t row) const {
      return *std::ranges::upper_bound(pieces, row, {}, &Piece::end_row);
    }

    std::vector<size_t> indices;
    std::vector<ValueNames> names;
    std::vector<Piece> pieces;
  };

  /// Returns a copy of `bytes` in memory, or null if the budget has no room.
  [[nodiscard]] const std::byte* try_keep(ByteView bytes);

  const ReadJob& job_;
  const uint64_t rows_;
  const size_t piece_rows_;
  std::vector<SlabPool::Slab> slabs_;
  size_t used_bytes_ = 0;  ///< How much of the last slab is taken.
  ScratchFile scratch_;
  std::vector<Group> groups_;
  Bytes packed_;
  Block block_;
};

}  // namespace headrace
