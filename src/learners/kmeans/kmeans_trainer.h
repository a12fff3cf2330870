// Trains k-means on tables of any size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "train/learner.h"

namespace headrace {

[[nodiscard]] uint64_t kmeans_trainer_bytes(const Problem& problem, size_t clusters);

/// Makes a trainer that seeds on a coreset, makes a pass of mini-batches, and finishes with Lloyd's algorithm. No
/// cluster ends up empty. When it updates an earlier model, it makes only mini-batch passes, in which the earlier rows
/// keep their weight.
[[nodiscard]] std::unique_ptr<Trainer> make_kmeans_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
