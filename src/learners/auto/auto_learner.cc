#include "learners/auto/auto_learner.h"
#include "learners/auto/auto_model.h"
#include "learners/auto/choose_candidates.h"
#include "learners/auto/fit_candidates.h"
#include "learners/linear/linear_learner.h"
#include "learners/mlp/mlp_learner.h"
#include "learners/trees/trees_learner.h"

namespace headrace {
namespace {

class AutoLearner final : public Ensemble {
 public:
  AutoLearner() {
    model = {.name = "auto", .title = "A blend of models", .article = "an", .step = "fit", .load = AutoModel::load};
    capabilities = {.takes_any_loss = true,
                    .can_rank = true,
                    .keeps_monotone = true,
                    .can_update = true,
                    .uses_gpu = true,
                    .stops_updates_early = true,
                    .needs_recalibration = true};
    costs = {.extra_bytes = mlp_learner().costs.extra_bytes};
    // All members get the sparse features of the last one, whose slots take the most memory.
    section_learners = {&trees_learner(), &mlp_learner()};
    link_judge = &linear_learner();
  }

  void choose_features(const Params& /*values*/, TransformOptions& options) const override {
    for (const Learner* learner : section_learners) {
      TransformOptions own;
      learner->choose_features(Params(learner->name(), learner->params, {}), own);
      options.hashed_slots += own.hashed_slots;
    }
  }

  [[nodiscard]] EnsemblePlan plan(const TrainSpec& spec, const ModelSpec& model_spec,
                                  const SplitRule& rule) const override {
    return choose_candidates(spec, model_spec, rule);
  }

  [[nodiscard]] FittedModel fit(Executor& executor, const TrainSpec& spec, const ModelSpec& model_spec,
                                const CheckpointPlan& checkpoints) const override {
    return fit_candidates(executor, plan(spec, model_spec, executor.dataset().rule()), spec, model_spec, checkpoints);
  }
};

}  // namespace

const Learner& auto_learner() {
  static const AutoLearner kLearner;
  return kLearner;
}

}  // namespace headrace
