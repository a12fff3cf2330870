// Turns the formula of a regression's loss into a Loss, for the CPU and the GPU. loss/squared.h shows what a formula
// has.
#pragma once

#include "loss/gpu_kernels.h"
#ifndef __CUDACC__
#include "loss/loss.h"
#endif

namespace headrace {

/// Learners see (label - offset) / scale. A margin of 0 must then be the best constant.
struct LabelCoding {
  double offset = 0;
  double scale = 1;
};

#ifdef __CUDACC__

#define HEADRACE_REGRESSION_LOSS(Formula) HEADRACE_GPU_KERNEL(Differentiate<Formula>)

#else

template <class Formula>
class RegressionLoss final : public Loss {
 public:
  [[nodiscard]] std::string_view name() const override { return Formula::kName; }
  [[nodiscard]] Task task() const override { return Task::kRegression; }
  [[nodiscard]] double min_label() const override { return Formula::kMinLabel; }

  void code_labels(const Moments& labels, Target& target) const override {
    const LabelCoding coding = Formula::coding(labels.mean, labels.deviation());
    target.mean = coding.offset;
    target.scale = coding.scale > 0 ? coding.scale : 1;
  }

  [[nodiscard]] std::vector<float> starting_margins(const Target& /*target*/) const override { return {0}; }

  [[nodiscard]] double min_dispersion(const Target& target) const override {
    return Formula::min_dispersion(target.scale);
  }

  double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const override {
    double loss = 0;
    for (size_t r = 0; r < rows.rows; ++r) {
      const Derivatives<float> at = Formula::at(values[0][r], rows.labels[r], rows.weights[r]);
      loss += at.loss;
      values[0][r] = at.gradient;
      if (hessians != nullptr) (*hessians)[0][r] = at.hessian;
    }
    return loss;
  }

  [[nodiscard]] Kernel gpu_kernel(const GpuLossArguments& arguments) const override {
    return as_kernel(Differentiate<Formula>{arguments});
  }

  [[nodiscard]] double inverse_link(double margin) const override { return Formula::inverse_link(margin); }
  [[nodiscard]] std::string_view inverse_link_operator() const override { return Formula::kInverseLinkOperator; }

  [[nodiscard]] double row_loss(double margin, double label) const override {
    return Formula::at(margin, label, 1.0).loss;
  }
  [[nodiscard]] double unit(const Target& target) const override { return Formula::unit(target.scale); }
  [[nodiscard]] MetricName metric() const override { return {Formula::kMetricKey, Formula::kMetricLabel}; }
  [[nodiscard]] double metric_value(double mean_loss) const override { return Formula::metric_value(mean_loss); }
};

/// The losses whose headers have been included, in no particular order.
inline std::vector<const Loss*>& regression_losses() {
  static std::vector<const Loss*> all;
  return all;
}

template <class Formula>
bool register_regression_loss() noexcept {
  static const RegressionLoss<Formula> kLoss;
  regression_losses().push_back(&kLoss);
  return true;
}

/// Makes a formula a value of --loss.
#define HEADRACE_REGRESSION_LOSS(Formula)      \
  HEADRACE_GPU_KERNEL(Differentiate<Formula>); \
  inline const bool kHas##Formula##Loss = register_regression_loss<Formula>()

#endif

}  // namespace headrace
