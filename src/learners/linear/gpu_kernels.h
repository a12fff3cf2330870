// The linear learner's GPU kernels. Dense features go through matrix products instead.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/gpu_kernels.h"
#include "kernels/steps.h"

namespace headrace {

/// A contiguous range of one output's weights that belongs to one feature.
struct LinearRun {
  Origin origin;
  uint32_t offset;
  uint32_t size;
  bool is_small;
  float first_rate;
  float decay;

  [[nodiscard]] HEADRACE_ANYWHERE float rate(float progress) const { return first_rate * (1 - progress * decay); }
};

/// The linear model's weights and gradient sums in device memory.
struct GpuWeights {
  /// The runs are in this order: the bias, the tables, sparse features and crosses, and last each dense column.
  const LinearRun* runs;
  uint32_t other_runs;  ///< The number of runs that are not dense.
  uint32_t dense;
  uint32_t outputs;
  size_t output_size;
  Weight* weights;
  float* dense_values;     ///< A copy of the dense weights' values, output after output.
  float* dense_gradients;  ///< The dense weights' gradients, in the same order.
  FixedSum* gradients;     ///< These and `squares` are zero between batches.
  FixedSum* squares;
  float prior;

  /// Whether the weight at `offset` is a dense one. The dense weights directly follow the bias.
  [[nodiscard]] HEADRACE_ANYWHERE bool is_dense(size_t offset) const { return offset - 1 < dense; }
};

/// Copies the dense weights' values into `dense_values`. It runs for each output and dense column.
struct CopyDense {
  GpuWeights model;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    model.dense_values[i] = model.weights[i / model.dense * model.output_size + 1 + i % model.dense].value;
  }
};

/// Computes the margins, for each output and row. `margins` already holds the dense features' share, if there are any.
struct LinearMargins {
  GpuWeights model;
  Features rows;
  float* margins;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto count = static_cast<uint32_t>(rows.rows);
    float margin = model.dense > 0 ? margins[i] : 0;
    for (uint32_t r = 0; r < model.other_runs; ++r) {
      const Weight* weights = model.weights + i / count * model.output_size + model.runs[r].offset;
      model.runs[r].origin.for_each_value(rows, i % count,
                                          [&](uint32_t slot, float value) { margin += weights[slot].value * value; });
    }
    margins[i] = margin;
  }
};

/// Maps a thread's index to an output, a run and a row, and calls `visit(run, weight, row, output, value)` for each
/// feature value there.
struct LinearCells {
  GpuWeights model;
  Features rows;
  uint32_t run_count;

  [[nodiscard]] size_t size() const { return size_t{model.outputs} * run_count * rows.rows; }

  template <class Visit>
  HEADRACE_ANYWHERE void for_each_value(uint32_t i, Visit visit) const {
    const auto count = static_cast<uint32_t>(rows.rows);
    const LinearRun& run = model.runs[i / count % run_count];
    const uint32_t output = i / count / run_count;
    run.origin.for_each_value(rows, i % count, [&](uint32_t slot, float value) {
      visit(run, output * model.output_size + run.offset + slot, i % count, output, value);
    });
  }
};

/// Adds each feature value's gradient or curvature to its weight's sum. It runs for each of `cells`.
struct SumGradients {
  enum class Use : uint8_t { kStep, kGradient, kCurvature };

  LinearCells cells;
  const float* derivatives;  ///< The derivatives of each row, output after output.
  Use use;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    cells.for_each_value(i, [&](const LinearRun& run, size_t weight, uint32_t row, uint32_t output, float value) {
      const float gradient = derivatives[output * cells.rows.rows + row] * value;
      cells.model.gradients[weight].add(use == Use::kCurvature ? gradient * value : gradient);
      if (use == Use::kStep && !run.is_small) cells.model.squares[weight].add(gradient * gradient, true);
    });
  }
};

/// Takes one AdaGrad step for each weight of a large run that the batch has touched.
struct StepLargeRuns {
  LinearCells cells;
  float progress;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const GpuWeights& model = cells.model;
    cells.for_each_value(i, [&](const LinearRun& run, size_t weight, uint32_t, uint32_t, float) {
      if (run.is_small) return;
      const auto squares = static_cast<float>(model.squares[weight].claim());
      if (squares == 0) return;
      model.weights[weight].descend(static_cast<float>(model.gradients[weight].take()), squares, run.rate(progress),
                                    model.prior);
    });
  }
};

struct SmallWeight {
  uint32_t offset;
  uint32_t run;
};

/// Takes one AdaGrad step, and applies the penalty, for each output and weight of a small run.
struct StepSmallRuns {
  GpuWeights model;
  const SmallWeight* weights;
  uint32_t count;
  float progress;
  Penalty penalty;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto [offset, run] = weights[i % count];
    const size_t index = i / count * model.output_size + offset;
    const size_t column = size_t{i / count} * model.dense + offset - 1;
    const float gradient =
        model.is_dense(offset) ? model.dense_gradients[column] : static_cast<float>(model.gradients[index].take());
    const float rate = model.runs[run].rate(progress);
    Weight& weight = model.weights[index];
    weight.descend(gradient, gradient * gradient, rate, model.prior);
    if (offset != 0 && penalty.l1 + penalty.l2 > 0) penalty.apply(weight, rate, model.prior);
    if (model.is_dense(offset)) model.dense_values[column] = weight.value;
  }
};

/// Applies the L1 and L2 penalties to each weight of one run.
struct Penalise {
  Weight* weights;
  Penalty penalty;
  float rate;
  float prior;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { penalty.apply(weights[i], rate, prior); }
};

/// Moves each weight's summed gradient into `totals` or `short_totals`, whichever is not null.
struct CollectGradients {
  GpuWeights model;
  bool has_dense_product;
  double* totals;
  float* short_totals;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const size_t offset = i % model.output_size;
    const double sum = has_dense_product && model.is_dense(offset)
                           ? model.dense_gradients[i / model.output_size * model.dense + offset - 1]
                           : model.gradients[i].take();
    if (totals != nullptr) totals[i] += sum;
    if (short_totals != nullptr) short_totals[i] += static_cast<float>(sum);
  }
};

HEADRACE_GPU_KERNEL(CopyDense);
HEADRACE_GPU_KERNEL(LinearMargins);
HEADRACE_GPU_KERNEL(SumGradients);
HEADRACE_GPU_KERNEL(StepLargeRuns);
HEADRACE_GPU_KERNEL(StepSmallRuns);
HEADRACE_GPU_KERNEL(Penalise);
HEADRACE_GPU_KERNEL(CollectGradients);

}  // namespace headrace
