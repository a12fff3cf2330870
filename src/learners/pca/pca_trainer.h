#pragma once

#include "train/learner.h"
namespace headrace {

[[nodiscard]] uint64_t pca_trainer_bytes(const Problem& problem);

/// One pass for the covariance, or randomised subspace iteration (Halko, Martinsson and Tropp) until the variances
/// settle. The columns are centred.
[[nodiscard]] std::unique_ptr<Trainer> make_pca_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
