#pragma once

#include "learners/trees/bins.h"

namespace headrace::trees {

/// Deeper trees have too many pairs of leaves to compare.
inline constexpr uint32_t kMaxMonotoneDepth = 10;

/// Moves the leaves of each tree as little as it can, by their covers, so that the tree follows the directions of the
/// columns. Only leaves that one row can pass between by changing such a column constrain each other.
void make_monotone(const Bins& bins, Forest& trees);

}  // namespace headrace::trees
