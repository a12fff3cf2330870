// The interface of learners that are made of other learners.
#pragma once

#include <optional>
#include <stdexcept>
#include <vector>
#include "train/fit.h"

namespace headrace {

/// A learner that an ensemble tries, and how.
struct MemberPlan {
  const Learner* learner = nullptr;
  ParamValues params;
  std::optional<uint32_t> max_epochs;
  const Model* start = nullptr;  ///< In an update, the member that it goes on from.
  /// Its fits differ by chance, so the ensemble averages all of them instead of keeping the first.
  bool is_averaged = false;
};

struct EnsemblePlan {
  std::vector<MemberPlan> members;
  uint32_t repeats = 1;  ///< Each member is fitted this many times, with other validation rows and another seed.
  /// If the blend keeps only one model, that is averaged with a second fit. It then costs no more than a blend of two.
  bool doubles_sole_model = false;
};

/// A learner that fits other learners, and combines their models. It has no trainer of its own.
class Ensemble : public Learner {
 public:
  /// For each of these, the transforms get a section with the features that it wants.
  std::vector<const Learner*> section_learners;
  /// A quick learner of additive effects. It shows whether a log link would misfit a regression.
  const Learner* link_judge = nullptr;

  /// The plan follows from the table and the options alone.
  [[nodiscard]] virtual EnsemblePlan plan(const TrainSpec& spec, const ModelSpec& model_spec,
                                          const SplitRule& rule) const = 0;
  [[nodiscard]] virtual FittedModel fit(Executor& executor, const TrainSpec& spec, const ModelSpec& model_spec,
                                        const CheckpointPlan& checkpoints) const = 0;

  [[nodiscard]] const Ensemble* ensemble() const final { return this; }
  [[nodiscard]] TrainerMemory memory(const Problem& /*problem*/) const final { return {}; }
  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& /*workspace*/,
                                                      const TrainSpec& /*spec*/) const final {
    throw std::logic_error("an ensemble has no trainer");
  }
};

/// Returns the spec of a member's model, which reads the ensemble's section of this style.
[[nodiscard]] ModelSpec member_model_spec(const ModelSpec& ensemble, FeatureStyle style);

/// Returns the spec for training one member. It points into `member_model`, and has no replicas yet.
[[nodiscard]] TrainSpec member_train_spec(const TrainSpec& ensemble, const MemberPlan& member,
                                          const ModelSpec& member_model);

}  // namespace headrace
