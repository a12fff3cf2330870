#include "loss/loss.h"

#include <array>

namespace headrace {
namespace {

double softmax(const Kernels& kernels, const Features& rows, const Outputs& values) {
  const size_t count = rows.rows;
  std::array<float, kLossRows> largest;
  std::array<float, kLossRows> sums{};
  std::copy_n(values[0], count, largest.begin());
  for (size_t k = 1; k < values.count; ++k) {
    for (size_t r = 0; r < count; ++r) largest[r] = std::max(largest[r], values[k][r]);
  }
  double loss = 0;
  for (size_t r = 0; r < count; ++r)
    loss += rows.weights[r] * (largest[r] - values[static_cast<size_t>(rows.labels[r])][r]);
  for (size_t k = 0; k < values.count; ++k) {
    for (size_t r = 0; r < count; ++r) values[k][r] -= largest[r];
    kernels.exponentiate(values[k], count);
    for (size_t r = 0; r < count; ++r) sums[r] += values[k][r];
  }
  for (size_t r = 0; r < count; ++r) {
    loss += rows.weights[r] * std::log(sums[r]);
    sums[r] = rows.weights[r] / sums[r];
  }
  for (size_t k = 0; k < values.count; ++k) {
    for (size_t r = 0; r < count; ++r) values[k][r] *= sums[r];
  }
  for (size_t r = 0; r < count; ++r) values[static_cast<size_t>(rows.labels[r])][r] -= rows.weights[r];
  return loss;
}

double squared_error(const Features& rows, float* values) {
  double loss = 0;
  for (size_t r = 0; r < rows.rows; ++r) {
    const float error = values[r] - rows.labels[r];
    values[r] = rows.weights[r] * error;
    loss += values[r] * error;
  }
  return loss / 2;
}

}  // namespace

double margins_to_gradients(const Kernels& kernels, Task task, const Features& rows, const Outputs& values) {
  if (task == Task::kBinary) return kernels.logistic(values[0], rows.labels, rows.weights, rows.rows, values[0]);
  return task == Task::kMulticlass ? softmax(kernels, rows, values) : squared_error(rows, values[0]);
}

void gradients_to_curvatures(Task task, const Features& rows, const Outputs& values) {
  for (size_t k = 0; k < values.count; ++k) {
    for (size_t r = 0; r < rows.rows; ++r) {
      // The gradient's size is w * p or w * (1 - p), and either gives w * p * (1 - p).
      const float size = std::abs(values[k][r]);
      const float weight = rows.weights[r];
      values[k][r] = task == Task::kRegression || weight == 0 ? weight : size * std::max(0.0F, 1 - size / weight);
    }
  }
}

}  // namespace headrace
