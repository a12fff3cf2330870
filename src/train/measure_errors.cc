#include "train/measure_errors.h"
#include "model/block_scorer.h"

namespace headrace {
namespace {

/// Scores short runs of rows, evenly spread over a pass.
class ErrorSampler {
 public:
  ErrorSampler(Context& context, const Model& model, uint64_t step)
      : memory_(context.budget().reserve(BlockScorer::bytes(model), "scoring")),
        scorer_(model),
        step_(step * kRunRows) {}

  /// `position` is the number of rows that the pass has had, and moves on.
  void add(const Features& window, uint64_t& position, MeasuredRows& measured) {
    for (size_t first = (step_ - position % step_) % step_; first < window.rows; first += step_) {
      const Features run = window.slice(first, std::min(kRunRows, window.rows - first));
      const Outputs margins = scorer_.score_unsettled(run);
      for (size_t r = 0; r < run.rows; ++r) measured.add(run, margins, r);
    }
    position += window.rows;
  }

 private:
  static constexpr size_t kRunRows = 4;

  const Reservation memory_;
  BlockScorer scorer_;
  const uint64_t step_;
};

class MeasuringTrainer final : public Trainer, public Replication {
 public:
  MeasuringTrainer(Context& context, const TrainSpec& spec, std::unique_ptr<Trainer> inner)
      : context_(context), spec_(spec), inner_(std::move(inner)) {}

  [[nodiscard]] std::optional<Pass> pass() const override {
    return is_measuring() ? Pass{SampledErrors::kName, TrainingRows::kValidation, std::nullopt} : inner_->pass();
  }

  void consume(const Features& window) override {
    if (!is_measuring()) return inner_->consume(window);
    if (!sampler_) {
      snapshot_ = inner_->model({*spec_.transforms, spec_.problem.target, spec_.problem.loss});
      sampler_.emplace(context_, *snapshot_, MeasuredRows::step_for(spec_.problem.rows.of(Side::kValidation)));
    }
    sampler_->add(window, position_, measured_);
  }

  void finish_pass() override {
    if (!is_measuring()) return inner_->finish_pass();
    has_measured_ = true;
    sampler_.reset();
    snapshot_.reset();
  }

  [[nodiscard]] bool wants_more_rows() const override { return inner_->wants_more_rows(); }
  [[nodiscard]] bool repeats() const override { return inner_->repeats(); }
  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) override { return inner_->model(spec); }
  [[nodiscard]] MeasuredRows measured_rows() const override {
    return {measured_.records, inner_->measured_rows().are_like_other_rows};
  }
  [[nodiscard]] DeviceState* device_state() override { return is_measuring() ? nullptr : inner_->device_state(); }
  [[nodiscard]] Replication* replication() override { return inner_->replication() != nullptr ? this : nullptr; }

  [[nodiscard]] TrainerState state() override {
    return inner_->state()
        .value("has_measured", has_measured_)
        .value("measured_rows", measured_)
        .value("measuring_position", position_);
  }

  [[nodiscard]] std::vector<double> merge_points(uint64_t rows) const override {
    return is_measuring() ? std::vector{1.0} : inner_->replication()->merge_points(rows);
  }
  [[nodiscard]] TrainerState replica_state() override {
    return inner_->replication()->replica_state().value("has_measured", has_measured_);
  }
  void start_replica(const Replica& replica) override {
    if (!is_measuring()) inner_->replication()->start_replica(replica);
  }
  [[nodiscard]] Contribution contribution(const Replica& replica, const Parts& start) override {
    if (!is_measuring()) return inner_->replication()->contribution(replica, start);
    Contribution result{.drawn = measured_.records,
                        .width = MeasuredRows::kFirstMargin + spec_.problem.target.outputs(),
                        .max_drawn = UINT32_MAX};
    result.sort_and_trim_drawn();
    return result;
  }
  void absorb(const Contribution& sum, uint64_t rows) override {
    if (!is_measuring()) return inner_->replication()->absorb(sum, rows);
    measured_.records = sum.drawn;
  }

 private:
  [[nodiscard]] bool is_measuring() const { return !has_measured_ && inner_->is_about_to_learn_validation_rows(); }

  Context& context_;
  const TrainSpec& spec_;
  const std::unique_ptr<Trainer> inner_;
  bool has_measured_ = false;
  MeasuredRows measured_;
  uint64_t position_ = 0;
  std::unique_ptr<Model> snapshot_;
  std::optional<ErrorSampler> sampler_;
};

}  // namespace

std::unique_ptr<Trainer> with_error_measuring(Context& context, const TrainSpec& spec,
                                              std::unique_ptr<Trainer> trainer) {
  return std::make_unique<MeasuringTrainer>(context, spec, std::move(trainer));
}

MeasuredRows SampledErrors::run(Context& context, Dataset& dataset) const {
  Scan scan(context, dataset, model->transforms, {.target = &model->target});
  ErrorSampler sampler(context, *model, step);
  MeasuredRows measured;
  uint64_t position = 0;
  scan.run({kName, rows, std::nullopt}, 0, [&](const Features& window, uint64_t) {
    context.timed("score", [&] { sampler.add(window, position, measured); });
  });
  return measured;
}

}  // namespace headrace
