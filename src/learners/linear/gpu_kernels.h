// The linear learner's kernels. Dense features go through matrix products.
#pragma once

#include "gpu/gpu_kernels.h"
#include "kernels/steps.h"

namespace headrace {

/// A run of weights, within one output's.
struct LinearRun {
  Origin origin;
  uint32_t offset;
  uint32_t size;
  bool is_small;
  float first_rate;
  float decay;

  [[nodiscard]] HEADRACE_ANYWHERE float rate(float progress) const { return first_rate * (1 - progress * decay); }
};

struct GpuWeights {
  /// The bias, then the tables, sparse features and crosses, and last each dense column.
  const LinearRun* runs;
  uint32_t other_runs;  ///< Those that are not dense.
  uint32_t dense;
  uint32_t outputs;
  size_t output_size;
  Weight* weights;
  float* dense_values;     ///< A copy of the dense weights' values, output after output.
  float* dense_gradients;  ///< Likewise.
  FixedSum* gradients;     ///< Zero between batches, as are `squares`.
  FixedSum* squares;
  float prior;

  /// Those of the dense weights follow the bias.
  [[nodiscard]] HEADRACE_ANYWHERE bool is_dense(size_t offset) const { return offset - 1 < dense; }
};

/// For each output and dense column.
struct CopyDense {
  GpuWeights model;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    model.dense_values[i] = model.weights[i / model.dense * model.output_size + 1 + i % model.dense].value;
  }
};

/// For each output and row. `margins` already has the dense features' share, if there are any.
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

/// For each output, run and row. It calls `visit(run, weight, row, output, value)`.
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

struct SumGradients {
  enum class Use : uint8_t { kStep, kGradient, kCurvature };

  LinearCells cells;
  const float* derivatives;  ///< Output after output.
  Use use;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    cells.for_each_value(i, [&](const LinearRun& run, size_t weight, uint32_t row, uint32_t output, float value) {
      const float gradient = derivatives[output * cells.rows.rows + row] * value;
      cells.model.gradients[weight].add(use == Use::kCurvature ? gradient * value : gradient);
      if (use == Use::kStep && !run.is_small) cells.model.squares[weight].add(gradient * gradient, true);
    });
  }
};

/// One AdaGrad step for each weight of a large run that the batch has touched.
struct StepLargeRuns {
  LinearCells cells;
  float progress;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const GpuWeights& model = cells.model;
    cells.for_each_value(i, [&](const LinearRun& run, size_t weight, uint32_t, uint32_t, float) {
      if (const auto squares = static_cast<float>(run.is_small ? 0 : model.squares[weight].claim()); squares != 0)
        model.weights[weight].descend(static_cast<float>(model.gradients[weight].take()), squares, run.rate(progress),
                                      model.prior);
    });
  }
};

struct SmallWeight {
  uint32_t offset;
  uint32_t run;
};

/// For each output and weight of a small run.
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

/// For each weight of one output's run.
struct Penalise {
  Weight* weights;
  Penalty penalty;
  float rate;
  float prior;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { penalty.apply(weights[i], rate, prior); }
};

/// For each weight: moves its summed gradient into one of the two totals.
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
