#pragma once

#include <functional>

#include "io/source_reader.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// A run of rows whose columns cannot be decoded side by side. It takes them group by group, keeps them in a scratch
/// file as packed blocks, and gives them back as whole rows.
class ColumnStage {
 public:
  /// Appends that many more rows to a batch that has just one group's columns.
  using Decoder = std::function<void(size_t rows, Batch&)>;

  ColumnStage(const ReadJob& job, uint64_t rows);

  /// `indices` says which columns of `whole` the decoder gives.
  void add_group(std::vector<size_t> indices, const Batch& whole, const Decoder& decode);
  /// Appends from one to `most` rows, from row `first` of the run, and returns how many.
  size_t read(uint64_t first, size_t most, Batch& batch);
  /// Adds the text of every category in the run.
  void give_names(Batch& batch) const;

 private:
  struct Group {
    std::vector<size_t> indices;
    std::vector<ValueNames> names;
    std::vector<std::pair<uint64_t, size_t>> pieces;  ///< Address and size.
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
