#include "train/learner.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "gpu/feed.h"
#include "train/measure_errors.h"

namespace headrace {

void Learner::choose_features(const Params& values, TransformOptions& options) const {
  if (const std::optional<uint32_t> bits = values.optional_integer("bits")) options.hashed_slots = uint64_t{1} << *bits;
}

double Learner::usual_passes(const Problem& problem) const {
  if (problem.rows.training() >= 1'000'000) return 3;
  return problem.rows.training() >= 100'000 ? 12 : 40;
}

const Learner* find_learner(std::string_view name) {
  const auto found = std::ranges::find(learners(), name, &Learner::name);
  return found != learners().end() ? *found : nullptr;
}

const ModelType* find_model_type(std::string_view name) {
  const Learner* learner = find_learner(name);
  return learner != nullptr ? &learner->model : nullptr;
}

uint64_t TrainSpec::gpu_bytes() const { return Feed::kUsualBytes + 4 * trainer_bytes(); }

std::unique_ptr<Trainer> TrainSpec::make_trainer(const Workspace& workspace) const {
  if (workspace.gpu != nullptr) workspace.gpu->pool().expect(gpu_bytes());
  std::unique_ptr<Trainer> trainer = learner->make_trainer(workspace, *this);
  const bool needs_measuring = problem.measured_rows > 0 && trainer->round_training() == nullptr;
  return needs_measuring ? with_error_measuring(workspace.context, *this, std::move(trainer)) : std::move(trainer);
}

Bytes TrainSpec::encode() const {
  return serialise(learner->name(), *transforms, labels.weight, labels.weight_unit, labels.class_weights, problem);
}

ReceivedSpec::ReceivedSpec(ByteView bytes) {
  std::string name;
  ArchiveReader{bytes}(name, own_transforms_, labels.weight, labels.weight_unit, labels.class_weights, problem);
  learner = find_learner(name);
  expect_intact(learner != nullptr, "the driver asks for a learner that this worker lacks");
  transforms = &own_transforms_;
  labels.target = &problem.target;
  labels.lists = problem.target.group;
}

}  // namespace headrace
