// Assembles the table of SIMD kernels for each instruction set.
#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace headrace {

/// Returns the kernels for every instruction set that was compiled and that this processor has.
[[nodiscard]] std::vector<const Kernels*> all_vector_kernels();

namespace detail {

/// Each of these fills in its part of the table, for the instruction set that Highway chooses.
void add_cell_kernels(Kernels& kernels);
void add_learning_kernels(Kernels& kernels);
void add_matrix_kernels(Kernels& kernels);
void add_sort_kernels(Kernels& kernels);
void add_tree_kernels(Kernels& kernels);
/// Fills in `multiply_bf16`, if the processor has the instructions.
void add_bf16_kernels(Kernels& kernels, bool prefers_amx);

}  // namespace detail
}  // namespace headrace
