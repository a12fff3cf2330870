// Finds the principal components of columns that are already centred.
#pragma once

#include <cstdint>
#include <memory>

#include "train/learner.h"

namespace headrace {

[[nodiscard]] uint64_t pca_trainer_bytes(const Problem& problem);

/// Makes a trainer that either computes the covariance in one pass, or runs randomised subspace iteration (Halko,
/// Martinsson and Tropp) until the variances settle.
[[nodiscard]] std::unique_ptr<Trainer> make_pca_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
