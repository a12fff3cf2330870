// Trains a neural network, on the CPU or a GPU.
#pragma once

#include <memory>

#include "train/learner.h"

namespace headrace {

/// Returns the trainer's memory, counting the activations of only one thread.
[[nodiscard]] TrainerMemory mlp_trainer_memory(const Problem& problem);
/// Makes a trainer that uses Adam for the layers and the small tables, and AdaGrad with one sum for each embedding of
/// the large tables.
[[nodiscard]] std::unique_ptr<Trainer> make_mlp_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
