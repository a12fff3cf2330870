#include "train/ensemble.h"

namespace headrace {

ModelSpec member_model_spec(const ModelSpec& ensemble, FeatureStyle style) {
  return {.transforms = SectionView(ensemble.transforms, ensemble.sections, style).transforms(),
          .target = ensemble.target,
          .loss = ensemble.loss,
          .monotone = ensemble.monotone};
}

TrainSpec member_train_spec(const TrainSpec& ensemble, const MemberPlan& member, const ModelSpec& member_model) {
  const Learner& learner = *member.learner;
  TrainSpec spec{.learner = &learner,
                 .transforms = &member_model.transforms,
                 .labels = ensemble.labels,
                 .problem = ensemble.problem,
                 .start = member.start,
                 .damps_update = ensemble.damps_update};
  Problem& problem = spec.problem;
  problem.shape = member_model.transforms.shape();
  problem.directions = dense_directions(member_model.transforms, member_model.monotone);
  problem.params =
      Params(learner.name(), learner.params, member.start != nullptr ? member.start->size_params() : member.params);
  problem.max_epochs = member.max_epochs;
  // The ensemble's epochs are passes over the rows. They say nothing of how many rounds to grow.
  if (learner.capabilities.keeps_rows) problem.epochs.reset();
  if (problem.is_update && !learner.capabilities.stops_updates_early) problem.epochs = problem.epochs.value_or(1);
  learner.settle_params(member_model.transforms, problem);
  return spec;
}

}  // namespace headrace
