#include "train/fit.h"
#include "train/ensemble.h"

namespace headrace {
namespace {

/// Names the curve's axes, and turns its losses into the score that users know them by.
LearningCurve labelled(LearningCurve curve, const ModelType& type, const ModelSpec& spec) {
  curve.steps = type.step == "pass" ? "passes over the training rows" : type.step + "s";
  if (!type.needs_target()) {
    curve.measure = "squared distance";
    return curve;
  }
  curve.measure = loss_measure(spec);
  for (Points* points : {&curve.training, &curve.validation}) {
    for (auto& [step, loss] : *points) loss = spec.loss->metric_value(loss * spec.loss->unit(spec.target));
  }
  return curve;
}

}  // namespace

std::string loss_measure(const ModelSpec& spec) {
  return std::string(spec.loss->metric().label) + (spec.target.exposure.empty() ? "" : " for a unit of exposure");
}

FittedModel fit(Executor& executor, TrainSpec spec, const ModelSpec& model_spec, const CheckpointPlan& checkpoints) {
  if (const Ensemble* ensemble = spec.learner->ensemble())
    return ensemble->fit(executor, spec, model_spec, checkpoints);
  const ModelType& type = spec.learner->model;
  CurveRecorder recorder(type.step == "pass" ? spec.problem.rows.training() : 1);
  spec.curve = &recorder;
  const FinishedTrainers finished = executor.train(spec, checkpoints);
  Trainer& trainer = *finished.trainers.at(0);
  std::unique_ptr<Model> model = trainer.model(model_spec);
  if (spec.damps_update) {
    const auto rows = static_cast<double>(spec.problem.rows.training());
    model->damp_update(*spec.start, rows / (rows + static_cast<double>(spec.problem.earlier_rows)));
  }
  return {std::move(model), finished.passes, labelled(recorder.curve(), type, model_spec), trainer.measured_rows(),
          trainer.validation_loss()};
}

void with_device_for(Executor& executor, std::span<const TrainSpec> specs, const std::function<void()>& learn) {
  if (specs[0].learner->ensemble() != nullptr) return learn();
  executor.with_device(specs, learn);
}

TrainSpec plain_train_spec(const Learner& learner, const ModelSpec& model_spec, const Dataset& dataset,
                           const TrainOptions& options) {
  const Target& target = model_spec.target;
  const double coded_deviation =
      target.task == Task::kRegression ? dataset.totals().label.deviation() / target.scale : 0;
  return {.learner = &learner,
          .transforms = &model_spec.transforms,
          .labels = {.target = &target,
                     .weight = dataset.rule().weight,
                     .weight_unit = dataset.weight_unit(),
                     .lists = target.group},
          .problem = {.shape = model_spec.transforms.shape(),
                      .target = target,
                      .loss = model_spec.loss,
                      .rows = dataset.totals().rows,
                      .epochs = options.epochs,
                      .seed = options.seed,
                      .label_variance = coded_deviation * coded_deviation,
                      .wants_gpu = options.run.device == DeviceChoice::kCuda,
                      .directions = dense_directions(model_spec.transforms, model_spec.monotone),
                      .effort = options.effort.value_or(Effort::kStandard)}};
}

}  // namespace headrace
