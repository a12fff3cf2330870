#include "train/check_link.h"
#include <cmath>
#include "model/block_scorer.h"
#include "train/ensemble.h"
#include "train/sample_rows.h"

namespace headrace {
namespace {

struct HeldOutErrors {
  double squared = 0;
  double absolute = 0;
};

HeldOutErrors errors_on_sample(Context& context, const Dataset& dataset, const Learner& judge,
                               const ModelSpec& ensemble) {
  constexpr size_t kHeldOutOneIn = 4;
  const ModelSpec model_spec = member_model_spec(ensemble, judge.model.features);
  const Target& target = model_spec.target;
  const FeatureShape shape = model_spec.transforms.shape();
  const std::vector<double> labels = sampled_values(dataset, target.column);
  const size_t rows = std::min(labels.size(), kMaxBlockRows);
  const Reservation memory = context.budget().reserve(3 * FeatureBuffer::bytes(shape, rows, 0), "choosing the loss");
  const FeatureBuffer buffer(shape, rows, 0);
  const Features sample = buffer.view(rows);
  bind_sample(dataset, model_spec.transforms, sample);
  LabelCoder(target).code(labels.data(), rows, sample.labels);
  std::fill_n(sample.weights, rows, 1.0F);
  const Features learned = sample.slice(0, rows - rows / kHeldOutOneIn);

  TrainSpec spec{.learner = &judge,
                 .transforms = &model_spec.transforms,
                 .problem = {.shape = shape, .target = target, .loss = model_spec.loss}};
  spec.problem.params = Params(judge.name(), judge.params, {});
  spec.problem.rows.sides.at(static_cast<size_t>(Side::kFit)) = learned.rows;
  spec.problem.label_variance = std::pow(dataset.totals().label.deviation() / target.scale, 2);
  const std::unique_ptr<Trainer> trainer = spec.make_trainer({context});
  for (; trainer->pass(); trainer->finish_pass()) trainer->consume(learned);
  const std::unique_ptr<Model> model = trainer->model(model_spec);

  BlockScorer scorer(*model);
  const Outputs margins = scorer.score(sample);
  const InverseLink link(*model_spec.loss, target);
  HeldOutErrors errors;
  for (size_t r = learned.rows; r < rows; ++r) {
    const double error = link(margins[0][r]) - labels[r];
    errors = {errors.squared + error * error, errors.absolute + std::abs(error)};
  }
  return errors;
}

}  // namespace

bool effects_add_up(Context& context, const Dataset& dataset, const Learner& judge, const ModelSpec& plain,
                    const ModelSpec& with_log_link) {
  // A few large labels decide the squared errors, so the absolute ones must agree.
  constexpr double kClearlyLess = 0.9;
  try {
    const HeldOutErrors added = errors_on_sample(context, dataset, judge, plain);
    const HeldOutErrors multiplied = errors_on_sample(context, dataset, judge, with_log_link);
    return std::sqrt(added.squared) < kClearlyLess * std::sqrt(multiplied.squared) &&
           added.absolute < kClearlyLess * multiplied.absolute;
  } catch (const Error& error) {
    if (error.code() != "diverged") throw;
    return true;
  }
}

}  // namespace headrace
