// The kernels that several learners use.
#pragma once

#include "data/features.h"
#include "gpu/bind_kernel.h"
#include "gpu/kernel.h"
#include "gpu/numbers.h"

namespace headrace {

/// The source of the inputs that a run of weights multiplies: a feature, a cross, or the constant 1.
struct Origin {
  enum class Kind : uint8_t { kOne, kFactor, kCross };

  Kind kind = Kind::kOne;
  Cross cross;  ///< For kFactor, the feature is `cross.left`.

  [[nodiscard]] static Origin of(CellKind kind, size_t index) {
    return {Kind::kFactor, {{kind, static_cast<uint32_t>(index)}}};
  }
  [[nodiscard]] static Origin of(const Cross& cross) { return {Kind::kCross, cross}; }

  /// Calls `visit(slot, value)`.
  template <class Visit>
  HEADRACE_ANYWHERE void for_each_value(const Features& rows, size_t row, Visit visit) const {
    switch (kind) {
      case Kind::kOne: visit(0U, 1.0F); break;
      case Kind::kFactor: rows.for_each_value(cross.left, row, visit); break;
      case Kind::kCross: rows.for_each_value(cross, row, visit); break;
    }
  }
};

/// Adds each term to its total.
struct AddInto {
  const float* terms;
  double* totals;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { totals[i] += terms[i]; }
};

struct Fill {
  float* out;
  float value;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { out[i] = value; }
};

HEADRACE_GPU_KERNEL(Bind);
HEADRACE_GPU_KERNEL(AddInto);
HEADRACE_GPU_KERNEL(Fill);

}  // namespace headrace
