#pragma once

#include <functional>
#include <memory>

#include "kernels/kernels.h"

namespace headrace {

/// The interface to a library's matrix products, for training. Unlike with the `multiply` kernel, a row's result may
/// depend on the sizes of the matrices. Use one Multiplier for each thread.
class Multiplier {
 public:
  virtual ~Multiplier() = default;
  /// Writes the product of `a` and `b` to the row-major matrix `out`, or adds it if `adds` is set. Both operands must
  /// be contiguous.
  virtual void multiply(const MatrixView& a, const MatrixView& b, float* out, bool adds) = 0;
};

using MultiplierFactory = std::function<std::unique_ptr<Multiplier>()>;

}  // namespace headrace
