#pragma once

#include "train/learner.h"
namespace headrace {

[[nodiscard]] uint64_t kmeans_trainer_bytes(const Problem& problem, size_t clusters);

/// Seeds on a coreset, makes a pass of mini-batches, and finishes with Lloyd's algorithm. No cluster is empty.
/// From an earlier model, it makes only the mini-batch passes, in which the earlier rows keep their weight.
[[nodiscard]] std::unique_ptr<Trainer> make_kmeans_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
