// The eigendecomposition of a symmetric matrix, which the Eigen library computes.
#pragma once

#include <cstddef>
#include <vector>

namespace headrace {

struct Eigenpairs {
  std::vector<double> values;   ///< The eigenvalues, largest first.
  std::vector<double> vectors;  ///< The unit eigenvectors, one after another.
};

/// Decomposes a symmetric matrix.
[[nodiscard]] Eigenpairs symmetric_eigen(const std::vector<double>& matrix, size_t size);

}  // namespace headrace
