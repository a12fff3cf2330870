#include "train/search.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "train/score_rows.h"

namespace headrace {
namespace {

/// Frees the trainer before it scores the model.
double validation_loss(Executor& executor, std::unique_ptr<Trainer> trainer, const ModelSpec& model_spec,
                       const LabelBinding& labels) {
  std::unique_ptr<Model> model;
  try {
    model = trainer->model(model_spec);
  } catch (const Error& error) {
    if (error.code() != "diverged") throw;
    return NAN;
  }
  trainer.reset();
  const ScoreRequest request{.training = TrainingRows::kValidation, .class_weights = labels.class_weights};
  return score_rows(executor, *model, request).mean_loss;
}

}  // namespace

SearchResult search(Executor& executor, std::vector<TrainSpec> candidates, const ModelSpec& model_spec) {
  for (TrainSpec& candidate : candidates) {
    candidate.problem.holds_out_validation = true;
    candidate.problem.measured_rows = 0;
  }
  SearchResult result;
  while (result.losses.size() < candidates.size()) {
    FinishedTrainers finished = executor.train_together(std::span(candidates).subspan(result.losses.size()));
    result.passes += finished.passes;
    for (std::unique_ptr<Trainer>& trainer : finished.trainers)
      result.losses.push_back(validation_loss(executor, std::move(trainer), model_spec, candidates[0].labels));
  }
  const auto best =
      std::ranges::min_element(result.losses, {}, [](double loss) { return std::isnan(loss) ? INFINITY : loss; });
  result.best = best - result.losses.begin();
  return result;
}

}  // namespace headrace
