#include "loss/log_loss.h"

#include <limits>

#include "kernels/kernels.h"

namespace headrace {
namespace {

/// Replaces the margins with the gradients, and returns the summed loss.
double softmax_gradients(const Features& rows, const Outputs& values) {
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
    vector_kernels().exponentiate(values[k], count);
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

/// A gradient's size is w * p or w * (1 - p), and either gives the Hessian w * p * (1 - p).
void hessians_from_gradients(const Features& rows, const Outputs& gradients, const Outputs& hessians) {
  for (size_t k = 0; k < gradients.count; ++k) {
    for (size_t r = 0; r < rows.rows; ++r) {
      const float size = std::abs(gradients[k][r]);
      // Without a branch for rows of no weight, whose gradient is 0, this loop runs as vector instructions.
      const float weight = std::max(rows.weights[r], std::numeric_limits<float>::min());
      hessians[k][r] = size * std::max(0.0F, 1 - size / weight);
    }
  }
}

class LogisticLoss final : public Loss {
 public:
  [[nodiscard]] std::string name() const override { return "logistic"; }
  [[nodiscard]] Task task() const override { return Task::kBinary; }
  [[nodiscard]] MetricName metric() const override { return {"log_loss", "log loss"}; }

  [[nodiscard]] std::vector<float> starting_margins(const Target& target) const override {
    return {static_cast<float>(std::log(target.shares[1] / target.shares[0]))};
  }

  double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const override {
    const double loss = vector_kernels().logistic(values[0], rows.labels, rows.weights, rows.rows, values[0]);
    if (hessians != nullptr) hessians_from_gradients(rows, values, *hessians);
    return loss;
  }

  [[nodiscard]] Kernel gpu_kernel(const GpuLossArguments& arguments) const override {
    return as_kernel(Differentiate<Logistic>{arguments});
  }
};

class SoftmaxLoss final : public Loss {
 public:
  [[nodiscard]] std::string name() const override { return "softmax"; }
  [[nodiscard]] Task task() const override { return Task::kMulticlass; }
  [[nodiscard]] MetricName metric() const override { return {"log_loss", "log loss"}; }

  [[nodiscard]] std::vector<float> starting_margins(const Target& target) const override {
    const auto classes = static_cast<double>(target.shares.size());
    std::vector<float> margins;
    for (const double share : target.shares) margins.push_back(static_cast<float>(std::log(share * classes)));
    return margins;
  }

  double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const override {
    const double loss = softmax_gradients(rows, values);
    if (hessians != nullptr) hessians_from_gradients(rows, values, *hessians);
    return loss;
  }

  [[nodiscard]] Kernel gpu_kernel(const GpuLossArguments& arguments) const override {
    return as_kernel(DifferentiateSoftmax{arguments});
  }
};

}  // namespace

LossHandle logistic_loss() { return std::make_shared<LogisticLoss>(); }
LossHandle softmax_loss() { return std::make_shared<SoftmaxLoss>(); }

}  // namespace headrace
