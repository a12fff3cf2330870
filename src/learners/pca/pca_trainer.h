#pragma once

#include "train/trainer.h"

namespace headrace {

struct PcaOptions {
  size_t components = 0;
  /// By default, only beyond 1,024 columns.
  std::optional<bool> randomised;

  void fields(auto& archive) { archive(components, randomised); }
};

[[nodiscard]] uint64_t pca_trainer_bytes(const Problem& problem, const PcaOptions& options);

/// One pass for the covariance, or randomised subspace iteration (Halko, Martinsson and Tropp) until the variances
/// settle. The columns are centred.
[[nodiscard]] std::unique_ptr<Trainer> make_pca_trainer(Context& context, const Problem& problem,
                                                        const PcaOptions& options);

}  // namespace headrace
