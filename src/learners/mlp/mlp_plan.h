// A network's options, and the sizes of its batches and arrays that follow from them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/precision.h"
#include "learners/mlp/mlp_layout.h"
#include "train/epoch_schedule.h"
#include "train/learner.h"

namespace headrace {

inline Precision precision_named(const std::string& name) {
  if (name == "fp32") return Precision::kFp32;
  return name == "bf16" ? Precision::kBf16 : Precision::kFp16;
}

inline bool is_large_table(const Problem& problem) {
  return problem.rows.training() + problem.earlier_rows >= 1U << 20;
}

/// A pass takes at least 128 steps. Only where it has thousands do they grow beyond 2,048 rows, which lets more threads
/// share one.
inline size_t default_batch_rows(const Problem& problem) {
  const uint64_t rows = problem.rows.training() / std::max<uint64_t>(problem.replicas, 1);
  return std::max(fit_cells(rows, 128, 16, 2048), fit_cells(rows, 2048, 16, 8192));
}

struct MlpOptions {
  explicit MlpOptions(const Params& params)
      : architecture{params.integer("embedding"), params.integers("hidden"), params.integer("pieces")},
        batch(params.optional_integer("batch")),
        rate(params.number("rate")),
        dropout(static_cast<float>(params.number("dropout"))),
        l2(params.optional_number("l2")),
        precision(precision_named(params.text("precision"))),
        gpu_precision(precision_named(params.text("gpu_precision"))) {}

  MlpArchitecture architecture;
  std::optional<size_t> batch;  ///< By default it grows with the data.
  double rate;                  ///< Multiplies every step size.
  float dropout;
  std::optional<double> l2;  ///< By default it shrinks as the data grows.
  Precision precision;
  Precision gpu_precision;
};

/// How training is cut into batches and tiles. The sizes follow from the model and the data, never from threads or
/// budget.
struct MlpPlan {
  static constexpr size_t kMaxAdamSlots = 1024;

  MlpPlan(const Problem& problem, const MlpOptions& options)
      : layout(problem.shape, problem.target.outputs(), options.architecture),
        batch(options.batch.value_or(default_batch_rows(problem))),
        tile(std::min(fit_cells(1U << 18, layout.activations(), 16, 256), batch >= 64 ? (batch + 1) / 2 : batch)),
        tiles((batch + tile - 1) / tile),
        lanes(std::min(tiles, fit_cells(1U << 23, layout.layer_weights(), 1, 64))),
        embedded(layout.layers()[0].inputs - layout.direct()),
        averages_epochs(!problem.epochs && EpochSchedule::can_validate(problem.rows) && !is_large_table(problem)) {
    for (size_t t = 0; t < layout.tables().size(); ++t) {
      moments.push_back(adam_weights);
      if (uses_adam(t)) adam_weights += layout.tables()[t].slots * layout.embedding();
    }
  }

  [[nodiscard]] bool uses_adam(size_t table) const {
    return table < layout.shape().tables.size() && layout.tables()[table].slots <= kMaxAdamSlots;
  }
  /// The weights count twice, because they are copied for the best epoch or for the model. Their mean is a third copy.
  [[nodiscard]] TrainerMemory memory() const {
    return {.parameters = (averages_epochs ? 3 : 2) * layout.size() * sizeof(float),
            .gradients = (adam_weights + lanes * layout.layer_weights() + tiles * tile * embedded) * sizeof(float),
            .optimiser = 2 * (adam_weights + layout.slots()) * sizeof(float)};
  }

  MlpLayout layout;
  size_t batch;
  size_t tile;           ///< Gradients are accumulated over this many rows at a time.
  size_t tiles;          ///< The number of tiles in a batch.
  size_t lanes;          ///< Each lane sums the gradients of its own tiles, on one thread at a time.
  size_t embedded;       ///< The number of the first layer's inputs that come from embeddings.
  bool averages_epochs;  ///< What is validated, and kept, is a moving mean of the epochs' weights.
  size_t adam_weights = layout.layer_weights();
  std::vector<size_t> moments;  ///< The index at which each table's moments start.
};

}  // namespace headrace
