#pragma once

#include <functional>
#include <vector>

namespace headrace {

struct Eigen {
  std::vector<double> values;   ///< The largest first.
  std::vector<double> vectors;  ///< One after another, each of length 1.
};

/// Of a symmetric matrix, by Householder reflections to tridiagonal form and then implicit QR steps. `between_steps`
/// is called now and then.
[[nodiscard]] Eigen symmetric_eigen(std::vector<double> matrix, size_t size,
                                    const std::function<void()>& between_steps);

}  // namespace headrace
