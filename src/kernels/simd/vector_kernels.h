#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace headrace {

/// The kernels for every instruction set that was compiled and that this processor has.
[[nodiscard]] std::vector<const Kernels*> all_vector_kernels();

namespace detail {

/// Each fills in its share of the table, for the instruction set that Highway chooses.
void add_cell_kernels(Kernels& kernels);
void add_learning_kernels(Kernels& kernels);

}  // namespace detail
}  // namespace headrace
