#pragma once

#include <cstddef>

namespace headrace {

/// A value for each of a model's outputs and each row. Output k starts `stride` * k from the first.
struct Outputs {
  float* data = nullptr;
  size_t stride = 0;
  size_t count = 0;

  [[nodiscard]] float* operator[](size_t output) const { return data + output * stride; }
  [[nodiscard]] Outputs from_row(size_t row) const { return {data + row, stride, count}; }
};

}  // namespace headrace
