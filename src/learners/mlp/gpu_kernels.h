// The network's kernels. Each layer's inputs end in a column of ones, so that its biases are one more row of weights.
#pragma once

#include "gpu/gpu_kernels.h"
#include "kernels/steps.h"

namespace headrace {

struct NetworkInput {
  Origin origin;
  bool is_embedded = false;
  size_t place = 0;  ///< The slot whose value it is or, if it is embedded, where the first slot's weight is.
};

/// For each row and input of the first layer.
struct GatherInputs {
  const NetworkInput* inputs;
  Features rows;
  const float* weights;
  uint32_t embedding;
  Matrix out;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto width = static_cast<uint32_t>(out.columns);
    const NetworkInput& input = inputs[i % width];
    float sum = 0;
    input.origin.for_each_value(rows, i / width, [&](uint32_t slot, float value) {
      sum += input.is_embedded     ? weights[input.place + size_t{slot} * embedding] * value
             : slot == input.place ? value
                                   : 0;
    });
    out.set(i / width, i % width, sum);
  }
};

/// For each cell of `out`, which has one column more than `sums`.
struct Rectify {
  Matrix sums;
  Matrix out;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto width = static_cast<uint32_t>(out.columns);
    const float sum = i % width < sums.columns ? sums.get(i / width, i % width) : 1;
    out.set(i / width, i % width, sum < 0 ? 0 : sum);  // A NaN stays, to be noticed.
  }
};

/// For each cell of `out`: ReLU's derivative.
struct PassBack {
  Matrix gradients;
  Matrix values;
  Matrix out;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto width = static_cast<uint32_t>(out.columns);
    const uint32_t row = i / width;
    out.set(row, i % width, values.get(row, i % width) > 0 ? gradients.get(row, i % width) : 0);
  }
};

/// The layers' weights once more, in the precision of the products.
struct RoundedLayers {
  const Matrix* layers;

  HEADRACE_ANYWHERE void set(uint32_t weight, float value) const {
    const Matrix* layer = layers;
    for (; weight >= layer->rows * layer->columns; ++layer) weight -= layer->rows * layer->columns;
    const auto width = static_cast<uint32_t>(layer->columns);
    layer->set(weight / width, weight % width, value);
  }
};

/// For each of the layers' weights.
struct RoundLayers {
  const float* weights;
  RoundedLayers rounded;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { rounded.set(i, weights[i]); }
};

/// Both are null unless the precision is fp16.
struct Scaling {
  LossScale* scale = nullptr;
  FixedSum* overflows = nullptr;

  [[nodiscard]] HEADRACE_ANYWHERE bool skips() const { return scale != nullptr && overflows->units != 0; }
  [[nodiscard]] HEADRACE_ANYWHERE float undone(float gradient) const {
    return scale != nullptr ? gradient / scale->factor : gradient;
  }
};

/// For each gradient of the layers' weights. An overflow anywhere on the way back shows in one of those.
struct FindOverflow {
  const float* gradients;
  Scaling scaling;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    if (!std::isfinite(gradients[i])) scaling.overflows->add(1);
  }
};

/// Once, after a step.
struct UpdateScale {
  Scaling scaling;

  HEADRACE_ANYWHERE void operator()(uint32_t /*index*/) const { scaling.scale->update(scaling.overflows->take() != 0); }
};

struct AdamState {
  AdamStep step;
  float* first;
  float* second;
};

/// For each of the layers' weights.
struct StepLayers {
  AdamState adam;
  const float* gradients;
  float* weights;
  RoundedLayers rounded;
  Scaling scaling;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    if (scaling.skips()) return;
    adam.step.apply(scaling.undone(gradients[i]), adam.first[i], adam.second[i], weights[i]);
    rounded.set(i, weights[i]);
  }
};

struct EmbeddingTable {
  Origin origin;
  size_t first_slot;  ///< Counted over all tables.
  bool uses_adam;
};

struct Embeddings {
  const EmbeddingTable* tables;
  uint32_t table_count;
  uint32_t size;
  float* weights;       ///< Slot after slot.
  FixedSum* gradients;  ///< Likewise. Zero between batches, as are `squares`.
  FixedSum* squares;    ///< For each slot.
};

/// For each row, table and element: each cell of `gradients`.
struct SumEmbeddingGradients {
  Embeddings embeddings;
  Features rows;
  const float* gradients;
  Scaling scaling;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    if (scaling.skips()) return;
    const uint32_t size = embeddings.size;
    const EmbeddingTable& table = embeddings.tables[i / size % embeddings.table_count];
    const bool sums_squares = i % size == 0 && !table.uses_adam;
    float squares = 0;
    for (uint32_t e = 0; sums_squares && e < size; ++e)
      squares += scaling.undone(gradients[i + e]) * scaling.undone(gradients[i + e]) / static_cast<float>(size);
    table.origin.for_each_value(rows, i / size / embeddings.table_count, [&](uint32_t slot, float value) {
      embeddings.gradients[(table.first_slot + slot) * size + i % size].add(scaling.undone(gradients[i]) * value);
      if (sums_squares) embeddings.squares[table.first_slot + slot].add(squares * value * value, true);
    });
  }
};

/// For each row and table: one AdaGrad step for each embedding of a large table that the batch has touched.
struct StepLargeTables {
  Embeddings embeddings;
  Features rows;
  float* sums;
  float rate;
  float prior;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const EmbeddingTable& table = embeddings.tables[i % embeddings.table_count];
    if (table.uses_adam) return;
    table.origin.for_each_value(rows, i / embeddings.table_count, [&](uint32_t own_slot, float) {
      const size_t slot = table.first_slot + own_slot;
      const auto squares = static_cast<float>(embeddings.squares[slot].claim());
      if (squares == 0) return;
      sums[slot] += squares;
      const float length = rate / std::sqrt(sums[slot] + prior);
      for (size_t e = slot * embeddings.size; e < (slot + 1) * embeddings.size; ++e)
        embeddings.weights[e] -= length * static_cast<float>(embeddings.gradients[e].take());
    });
  }
};

/// For each weight of the tables that Adam trains, in the order of their moments.
struct StepSmallTables {
  Embeddings embeddings;
  const size_t* slots;
  AdamState adam;
  Scaling scaling;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    if (scaling.skips()) return;
    const size_t e = slots[i / embeddings.size] * embeddings.size + i % embeddings.size;
    adam.step.apply(static_cast<float>(embeddings.gradients[e].take()), adam.first[i], adam.second[i],
                    embeddings.weights[e]);
  }
};

HEADRACE_GPU_KERNEL(GatherInputs);
HEADRACE_GPU_KERNEL(Rectify);
HEADRACE_GPU_KERNEL(PassBack);
HEADRACE_GPU_KERNEL(RoundLayers);
HEADRACE_GPU_KERNEL(FindOverflow);
HEADRACE_GPU_KERNEL(UpdateScale);
HEADRACE_GPU_KERNEL(StepLayers);
HEADRACE_GPU_KERNEL(SumEmbeddingGradients);
HEADRACE_GPU_KERNEL(StepLargeTables);
HEADRACE_GPU_KERNEL(StepSmallTables);

}  // namespace headrace
