#pragma once

#include "data/features.h"
#include "headrace/options.h"
#include "kernels/kernels.h"

namespace headrace {

/// A value for each output and row. Output k starts `stride` * k from the first.
struct Outputs {
  float* data = nullptr;
  size_t stride = 0;
  size_t count = 0;

  [[nodiscard]] float* operator[](size_t output) const { return data + output * stride; }
  [[nodiscard]] Outputs from_row(size_t row) const { return {data + row, stride, count}; }
};

inline constexpr size_t kLossRows = 512;

/// Replaces the margins of at most kLossRows rows with the gradient of each row's weighted loss, and returns the sum of
/// those losses: log loss, or half the squared error.
double margins_to_gradients(const Kernels& kernels, Task task, const Features& rows, const Outputs& values);

/// Replaces those gradients with the second derivatives.
void gradients_to_curvatures(Task task, const Features& rows, const Outputs& values);

}  // namespace headrace
