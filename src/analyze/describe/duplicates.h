#pragma once

#include "headrace/analysis.h"
#include "runtime/scratch_file.h"

namespace headrace {

/// Counts the rows that repeat an earlier one, from their 64-bit hashes. Of a large table it keeps a fixed share of
/// the hashes, with all their copies.
class DuplicateCounter {
 public:
  DuplicateCounter(Context& context, uint64_t likely_rows);

  void add(std::span<const uint64_t> hashes);
  [[nodiscard]] Estimate count();

 private:
  Context& context_;
  const uint64_t one_in_;
  ScratchFile scratch_;
  std::vector<std::pair<uint64_t, size_t>> pieces_;  ///< Address and count.
};

}  // namespace headrace
