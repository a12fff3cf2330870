// Makes the trainer of one candidate, here or on a cluster's worker.
#pragma once

#include "train/learner_settings.h"

namespace headrace {

/// Roughly what `make_trainer` will reserve. None of these is for trees.
[[nodiscard]] TrainerMemory trainer_memory(const Problem& problem, const LearnerOptions& options);
[[nodiscard]] uint64_t trainer_bytes(const Problem& problem, const LearnerOptions& options);
/// Enough of a GPU's memory for that trainer and its rows.
[[nodiscard]] uint64_t gpu_bytes(const Problem& problem, const LearnerOptions& options);
[[nodiscard]] std::unique_ptr<Trainer> make_trainer(Context& context, const Problem& problem,
                                                    const LearnerOptions& options);

/// All that a worker needs in order to learn from its rows as the driver would.
struct Lesson {
  Transforms transforms;
  Target target;  ///< As the model has it.
  LabelBinding labels;
  Problem problem;
  LearnerOptions options;

  [[nodiscard]] Bytes encode() const;
  /// `labels` points into the result.
  [[nodiscard]] static std::unique_ptr<Lesson> decode(ByteView bytes);
};

}  // namespace headrace
