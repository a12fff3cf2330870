#pragma once

#include "compute/multiplier.h"
#include "learn/trainer.h"

namespace headrace {

struct MlpOptions {
  std::vector<uint32_t> sizes{8, 128, 64};  ///< As in Learned.
  std::optional<size_t> batch;              ///< By default it grows with the data.
  double rate = 1;                          ///< Multiplies every step size.
  std::optional<double> l2;                 ///< By default it shrinks as the data grows.
  MultiplierFactory multipliers;
};

/// Parameters, gradients, optimiser state and one thread's activations.
[[nodiscard]] uint64_t mlp_trainer_bytes(const Problem& problem, const MlpOptions& options);

/// Adam for the layers and small tables, and AdaGrad with one sum for each embedding of the large ones.
[[nodiscard]] std::unique_ptr<Trainer> make_mlp_trainer(Context& context, const Problem& problem,
                                                        const MlpOptions& options);

}  // namespace headrace
