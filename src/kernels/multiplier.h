#pragma once

#include <functional>
#include <memory>

#include "kernels/kernels.h"

namespace headrace {

/// Matrix products for training, from a library. Unlike the kernel `multiply`, a row's result may depend on the sizes.
/// Use one for each thread.
class Multiplier {
 public:
  virtual ~Multiplier() = default;
  /// Sets `out`, whose rows lie end to end, to a times b, or adds that to it. Each operand is contiguous.
  virtual void multiply(const MatrixView& a, const MatrixView& b, float* out, bool adds) = 0;
};

using MultiplierFactory = std::function<std::unique_ptr<Multiplier>()>;

}  // namespace headrace
