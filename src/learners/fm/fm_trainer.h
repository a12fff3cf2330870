#pragma once

#include "train/learner.h"

namespace headrace {

[[nodiscard]] TrainerMemory fm_trainer_memory(const Problem& problem);
/// It takes AdaGrad steps on small batches, with one sum of squared gradients for each slot, and stops early.
[[nodiscard]] std::unique_ptr<Trainer> make_fm_trainer(Context& context, const TrainSpec& spec);

}  // namespace headrace
