// The order in which a scan visits rows. Real files are sorted by time or label, which ruins plain SGD, so each stretch
// of the order draws evenly from all labels. The order depends only on the seed and the data.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"

namespace headrace {

/// Returns a random order of items in which any stretch covers the range of `ranks` evenly.
[[nodiscard]] std::vector<uint32_t> balanced_order(std::span<const double> ranks, Random& random);

/// Cuts `order` into the fewest groups of about equal load, where a group's load is below 1 plus its first item's.
[[nodiscard]] std::vector<std::vector<uint32_t>> cut_evenly(std::span<const uint32_t> order,
                                                            std::span<const double> loads);

/// Deals the rows of several blocks into one sequence, `granule` rows at a time, so that any stretch draws on each
/// block in proportion to its size. Returns where each run of rows starts, block after block.
/// The short runs at the blocks' ends go last, so that whole ones start at multiples of `granule`.
[[nodiscard]] std::vector<uint32_t> interleave(std::span<const uint32_t> block_rows, size_t granule, Random& random);

}  // namespace headrace
