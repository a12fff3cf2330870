#pragma once

#include <cstddef>
#include <vector>

namespace headrace {

struct Eigenpairs {
  std::vector<double> values;   ///< The largest first.
  std::vector<double> vectors;  ///< One after another, each of length 1.
};

/// Decomposes a symmetric matrix.
[[nodiscard]] Eigenpairs symmetric_eigen(const std::vector<double>& matrix, size_t size);

}  // namespace headrace
