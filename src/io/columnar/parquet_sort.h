// Sorts the rows of Parquet files within the memory budget, however many and however wide they are.
#pragma once

#include <span>

#include "runtime/context.h"

namespace headrace {

/// Writes the rows of `parts` to `output`, in the order of their last column, and returns their number. That column is
/// left out. It must hold byte strings of which none is the start of another. Rows with equal keys come in an order
/// that depends only on their cells. The parts, of which there must be one at least, are removed as they are read.
uint64_t sort_parquet(Context& context, std::span<const Path> parts, const Path& output);

}  // namespace headrace
