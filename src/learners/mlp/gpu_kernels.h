// The network's GPU kernels. Each layer's inputs end in a column of ones, so its biases are one more row of weights.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "gpu/gpu_kernels.h"
#include "kernels/steps.h"
#include "learners/mlp/mlp_inputs.h"

namespace headrace {

struct NetworkInput {
  Origin origin;
  bool is_embedded = false;
  size_t place = 0;  ///< The slot that this input reads or, if it is embedded, the index of its weight for slot 0.
  DenseInput part;   ///< By default it takes all of the value.
};

/// Writes the first layer's inputs. It runs for each row and input.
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
      if (input.is_embedded) {
        sum += weights[input.place + size_t{slot} * embedding] * value;
      } else {
        sum += slot == input.place ? input.part.of(value) : 0;
      }
    });
    out.set(i / width, i % width, sum);
  }
};

/// Applies ReLU and dropout to `sums`, and appends the column of ones. It runs for each cell of `out`.
struct Rectify {
  Matrix sums;
  Matrix out;
  Dropout dropout;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto width = static_cast<uint32_t>(out.columns);
    const uint32_t row = i / width;
    const uint32_t unit = i % width;
    if (unit >= sums.columns) return out.set(row, unit, 1);
    const float sum = sums.get(row, unit);
    // A NaN is kept, so that divergence shows.
    out.set(row, unit, dropout.apply(sum < 0 ? 0 : sum, row * static_cast<uint32_t>(sums.columns) + unit));
  }
};

/// Passes gradients back through ReLU. It runs for each cell of `out`.
struct PassBack {
  Matrix gradients;
  Matrix values;
  Matrix out;
  float gain;  ///< That of dropout.

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const auto width = static_cast<uint32_t>(out.columns);
    const uint32_t row = i / width;
    out.set(row, i % width, values.get(row, i % width) > 0 ? gain * gradients.get(row, i % width) : 0);
  }
};

/// A copy of the layers' weights, in the precision of the matrix products.
struct RoundedLayers {
  const Matrix* layers;

  HEADRACE_ANYWHERE void set(uint32_t weight, float value) const {
    const Matrix* layer = layers;
    for (; weight >= layer->rows * layer->columns; ++layer) weight -= layer->rows * layer->columns;
    const auto width = static_cast<uint32_t>(layer->columns);
    layer->set(weight / width, weight % width, value);
  }
};

/// Copies each of the layers' weights into `rounded`.
struct RoundLayers {
  const float* weights;
  RoundedLayers rounded;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const { rounded.set(i, weights[i]); }
};

/// The state of loss scaling. Both pointers are null unless the precision is fp16.
struct Scaling {
  LossScale* scale = nullptr;
  FixedSum* overflows = nullptr;

  [[nodiscard]] HEADRACE_ANYWHERE bool skips() const { return scale != nullptr && overflows->units != 0; }
  [[nodiscard]] HEADRACE_ANYWHERE float undone(float gradient) const {
    return scale != nullptr ? gradient / scale->factor : gradient;
  }
};

/// Counts the gradients of the layers' weights that are not finite. Any overflow in the backward pass shows in one of
/// them.
struct FindOverflow {
  const float* gradients;
  Scaling scaling;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    if (!std::isfinite(gradients[i])) scaling.overflows->add(1);
  }
};

/// Adjusts the loss scale. It runs once after each step.
struct UpdateScale {
  Scaling scaling;

  HEADRACE_ANYWHERE void operator()(uint32_t /*index*/) const { scaling.scale->update(scaling.overflows->take() != 0); }
};

struct AdamState {
  AdamStep step;
  float* first;
  float* second;
};

/// Takes an Adam step for each of the layers' weights.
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
  size_t first_slot;  ///< The index of its first slot among the slots of all tables.
  bool uses_adam;
};

struct Embeddings {
  const EmbeddingTable* tables;
  uint32_t table_count;
  uint32_t size;
  float* weights;       ///< The embeddings, slot after slot.
  FixedSum* gradients;  ///< They are ordered like `weights`. These and `squares` are zero between batches.
  FixedSum* squares;    ///< Each slot's sum of squared gradients in the batch.
};

/// Adds a batch's gradients to each embedding's sums. It runs for each row, table and element of an embedding.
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

/// Takes one AdaGrad step for each embedding of a large table that the batch has touched. It runs for each row and
/// table.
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

/// Takes an Adam step for each weight of the small tables, in the order of their moments.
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
