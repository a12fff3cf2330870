// The loops that drive a trainer.
#pragma once

#include "train/checkpoint.h"
#include "train/self_driven.h"

namespace headrace {

/// Runs a step that changes the trainer. `steps_done` counts the pass's steps, with this one.
using StepRunner = std::function<void(uint64_t steps_done, const std::function<void()>& change)>;
/// Makes a pass, but for the steps that are already done.
using PassMaker = std::function<void(const Pass&, uint64_t steps_done, const StepRunner&)>;

// Each of these resumes the trainer if the plan says so, saves its state now and then and when it is interrupted, and
// returns the number of passes or rounds.

/// Has `make_pass` make the passes that the trainer asks for.
uint64_t run_passes(Context& context, Trainer& trainer, const CheckpointPlan& checkpoints, const PassMaker& make_pass);
/// Makes them with a scan on this machine, where a step is a window.
uint64_t run_trainer(Context& context, Scan& scan, Trainer& trainer, const CheckpointPlan& checkpoints);
/// For a trainer that is self-driven. `train` gets the function to call after each round.
uint64_t run_rounds(Context& context, Trainer& trainer, const CheckpointPlan& checkpoints,
                    const std::function<void(const std::function<void()>& after_round)>& train);

/// Runs trainers side by side, without checkpoints. All that ask for the same pass share it, and each ends as it would
/// alone. Returns the number of scans.
uint64_t run_trainers(Context& context, Scan& scan, std::span<const std::unique_ptr<Trainer>> trainers);

}  // namespace headrace
