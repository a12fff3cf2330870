#pragma once

#include "kernels/multiplier.h"
#include "kernels/precision.h"
#include "train/trainer.h"

namespace headrace {

struct MlpOptions {
  std::vector<uint32_t> sizes{8, 128, 64};  ///< As in Learned.
  std::optional<size_t> batch;              ///< By default it grows with the data.
  double rate = 1;                          ///< Multiplies every step size.
  std::optional<double> l2;                 ///< By default it shrinks as the data grows.
  Precision precision = Precision::kFp32;
  Precision gpu_precision = Precision::kBf16;
  MultiplierFactory multipliers;  ///< Of `precision`.

  void fields(auto& archive) { archive(sizes, batch, rate, l2, precision, gpu_precision); }
};

/// The activations are one thread's.
[[nodiscard]] TrainerMemory mlp_trainer_memory(const Problem& problem, const MlpOptions& options);

/// Adam for the layers and small tables, and AdaGrad with one sum for each embedding of the large ones.
[[nodiscard]] std::unique_ptr<Trainer> make_mlp_trainer(Context& context, const Problem& problem,
                                                        const MlpOptions& options);

}  // namespace headrace
