#pragma once

#include "train/learner.h"

namespace headrace {

/// The activations are one thread's.
[[nodiscard]] TrainerMemory mlp_trainer_memory(const Problem& problem);
/// It uses Adam for the layers and the small tables, and AdaGrad with one sum for each embedding of the large tables.
[[nodiscard]] std::unique_ptr<Trainer> make_mlp_trainer(const Workspace& workspace, const TrainSpec& spec);

}  // namespace headrace
