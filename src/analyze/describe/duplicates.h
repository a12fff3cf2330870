// Counts a table's duplicate rows.
#pragma once

#include "headrace/analysis.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Counts the rows that repeat an earlier row, from their 64-bit hashes. For a large table it estimates the count from
/// a fixed share of the hash values, which keeps all copies of a row together.
class DuplicateCounter {
 public:
  DuplicateCounter(Context& context, uint64_t likely_rows);

  void add(std::span<const uint64_t> hashes);
  [[nodiscard]] Estimate count();

 private:
  Context& context_;
  const uint64_t one_in_;
  ScratchFile scratch_;
  struct Piece {
    uint64_t address = 0;
    size_t count = 0;
  };
  std::vector<Piece> pieces_;  ///< Where the hashes are in `scratch_`.
};

}  // namespace headrace
