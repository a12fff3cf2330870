#pragma once

#include <functional>

#include "io/source_reader.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// A run of rows whose columns cannot be decoded side by side. It takes them group by group, keeps them in a scratch
/// file as packed blocks, and gives them back as whole rows.
class ColumnStage {
 public:
  /// Fills a batch that has just one group's columns with the next rows: at least one, and at most `max_rows`.
  using Decoder = std::function<void(size_t max_rows, Batch&)>;

  ColumnStage(const ReadJob& job, uint64_t rows);

  /// `indices` says which columns of `whole` the decoder gives.
  void add_group(std::vector<size_t> indices, const Batch& whole, const Decoder& decode);
  /// What can be read at once from a row on.
  struct Extent {
    size_t rows = 0;
    uint64_t sparse_bytes = 0;  ///< At most.
  };
  [[nodiscard]] Extent extent_at(uint64_t first) const;
  /// Appends rows within the extent at row `first` of the run.
  void read(uint64_t first, size_t count, Batch& batch);
  /// Adds the text of every category in the run.
  void give_names(Batch& batch) const;

 private:
  struct Piece {
    uint64_t first_row;
    uint64_t end_row;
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

  const ReadJob& job_;
  const uint64_t rows_;
  const size_t piece_rows_;
  ScratchFile scratch_;
  std::vector<Group> groups_;
  Bytes packed_;
  Block block_;
};

}  // namespace headrace
