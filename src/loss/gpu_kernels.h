// The losses on a GPU.
#pragma once

#include <array>
#include <cmath>
#include "gpu/gpu_kernels.h"

namespace headrace {

/// One row's weighted loss, and its first and second derivatives by the margin.
template <class Real>
struct Derivatives {
  Real loss;
  Real gradient;
  Real hessian;
};

/// The arguments of a kernel that writes each row's weighted loss, and that loss's derivative by each margin.
struct GpuLossArguments {
  Features rows;
  Matrix margins;
  Matrix derivatives;  ///< It may be the same matrix as `margins`.
  float* losses;
  bool wants_hessians = false;       ///< Write the second derivatives, instead of the first.
  const LossScale* scale = nullptr;  ///< If it is set, it multiplies the derivatives.

  HEADRACE_ANYWHERE void write(uint32_t row, size_t output, float gradient, float hessian) const {
    const float derivative = wants_hessians ? hessian : gradient;
    derivatives.set(row, output, scale != nullptr ? derivative * scale->factor : derivative);
  }
};

/// The kernel of a loss with one margin for each row. `Formula::at` gives the derivatives.
template <class Formula>
struct Differentiate {
  GpuLossArguments arguments;
  Formula formula{};

  HEADRACE_ANYWHERE void operator()(uint32_t row) const {
    const Features& rows = arguments.rows;
    const Derivatives<float> at = formula.at(arguments.margins.get(row, 0), rows.labels[row], rows.weights[row]);
    arguments.losses[row] = at.loss;
    arguments.write(row, 0, at.gradient, at.hessian);
  }
};

struct Logistic {
  HEADRACE_ANYWHERE static Derivatives<float> at(float margin, float label, float weight) {
    const float small = std::exp(-std::abs(margin));
    const float probability = (margin < 0 ? small : 1) / (1 + small);
    return {weight * (std::log1p(small) + (margin > 0 ? margin : 0) - margin * label), weight * (probability - label),
            weight * (probability * (1 - probability))};
  }
};

struct DifferentiateSoftmax {
  GpuLossArguments arguments;

  HEADRACE_ANYWHERE void operator()(uint32_t row) const {
    const Matrix& margins = arguments.margins;
    const float weight = arguments.rows.weights[row];
    const auto label = static_cast<size_t>(arguments.rows.labels[row]);
    const float label_margin = margins.get(row, label);
    float largest = label_margin;
    for (size_t k = 0; k < margins.columns; ++k) largest = std::fmax(largest, margins.get(row, k));
    float sum = 0;
    for (size_t k = 0; k < margins.columns; ++k) sum += std::exp(margins.get(row, k) - largest);
    arguments.losses[row] = weight * (std::log(sum) + (largest - label_margin));
    for (size_t k = 0; k < margins.columns; ++k) {
      const float probability = std::exp(margins.get(row, k) - largest) / sum;
      const float wanted = k == label ? 1 : 0;
      arguments.write(row, k, weight * (probability - wanted), weight * (probability * (1 - probability)));
    }
  }
};

/// The pinball loss of one quantile.
struct Pinball {
  static constexpr size_t kMaxLevels = 99;
  /// The `width` for coded labels whose residuals are not known.
  static constexpr float kUsualWidth = 0.1F;

  /// The true Hessian is zero. In its place stands the weight of iteratively reweighted least squares, under which a
  /// Newton step goes about as far as the labels are. `width` keeps that weight finite.
  template <class Real>
  HEADRACE_ANYWHERE static Derivatives<Real> at(Real margin, Real label, Real weight, Real level, Real width) {
    const Real error = margin - label;
    const Real slope = error > 0 ? 1 - level : -level;
    // A label that is hit exactly pulls neither way, but resists a move in the way that the others would make it.
    const Real gradient = error == 0 ? 0 : slope;
    return {weight * slope * error, weight * gradient, weight * std::abs(slope) / (std::abs(error) + width)};
  }
};

struct DifferentiateQuantiles {
  GpuLossArguments arguments;
  std::array<float, Pinball::kMaxLevels> levels;

  HEADRACE_ANYWHERE void operator()(uint32_t row) const {
    const Features& rows = arguments.rows;
    float loss = 0;
    for (size_t k = 0; k < arguments.margins.columns; ++k) {
      const Derivatives<float> at = Pinball::at(arguments.margins.get(row, k), rows.labels[row], rows.weights[row],
                                                levels[k], Pinball::kUsualWidth);
      loss += at.loss;
      arguments.write(row, k, at.gradient, at.hessian);
    }
    arguments.losses[row] = loss;
  }
};

HEADRACE_GPU_KERNEL(DifferentiateQuantiles);
HEADRACE_GPU_KERNEL(Differentiate<Logistic>);
HEADRACE_GPU_KERNEL(DifferentiateSoftmax);

}  // namespace headrace
