#include "train/measure_errors.h"
#include "model/block_scorer.h"
#include "train/fit.h"

namespace headrace {
namespace {

Pass measuring_pass(TrainingRows rows) { return {.name = SampledErrors::kName, .rows = rows, .identifies_rows = true}; }

/// Scores the rows of a sample.
class ErrorSampler {
 public:
  ErrorSampler(Context& context, const Model& model, IdSample sample)
      : shape_(model.transforms.shape()),
        memory_(
            context.budget().reserve(BlockScorer::bytes(model) + FeatureBuffer::bytes(shape_, kRunRows, 0), "scoring")),
        scorer_(model),
        gathered_(shape_, kRunRows, 0),
        sample_(sample) {}

  void add(const Features& window, MeasuredRows& measured) {
    std::vector<uint32_t> chosen;
    for (uint32_t row = 0; row < window.rows; ++row) {
      if (sample_.takes(window.ids[row])) chosen.push_back(row);
      if (chosen.size() < kRunRows && row + 1 < window.rows) continue;
      const Features run = gathered_.view(chosen.size());
      window.gather(shape_, chosen, run);
      const Outputs margins = scorer_.score_unsettled(run);
      for (size_t i = 0; i < chosen.size(); ++i)
        measured.add(IdSample::tag_of(window.ids[chosen[i]]), window, chosen[i], margins, i);
      chosen.clear();
    }
  }

 private:
  static constexpr size_t kRunRows = 256;

  const FeatureShape shape_;
  const Reservation memory_;
  BlockScorer scorer_;
  const FeatureBuffer gathered_;
  const IdSample sample_;
};

class MeasuringTrainer final : public Trainer, public Replication {
 public:
  MeasuringTrainer(Context& context, const TrainSpec& spec, std::unique_ptr<Trainer> inner)
      : context_(context), spec_(spec), inner_(std::move(inner)) {}

  [[nodiscard]] std::optional<Pass> pass() const override {
    return is_measuring() ? measuring_pass(TrainingRows::kValidation) : inner_->pass();
  }

  void consume(const Features& window) override {
    if (!is_measuring()) return inner_->consume(window);
    if (!sampler_) {
      snapshot_ = inner_->model({*spec_.transforms, spec_.problem.target, spec_.problem.loss});
      sampler_.emplace(context_, *snapshot_,
                       IdSample(spec_.problem.measured_rows, spec_.problem.rows.of(Side::kValidation)));
    }
    sampler_->add(window, measured_);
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
    return inner_->state().value("has_measured", has_measured_).value("measured_rows", measured_);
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

  std::unique_ptr<Model> snapshot_;
  std::optional<ErrorSampler> sampler_;
};

}  // namespace

std::unique_ptr<Trainer> with_error_measuring(Context& context, const TrainSpec& spec,
                                              std::unique_ptr<Trainer> trainer) {
  return std::make_unique<MeasuringTrainer>(context, spec, std::move(trainer));
}

MeasuredRows SampledErrors::run(Context& context, Dataset& dataset) const {
  Scan scan(context, dataset, model->transforms,
            {.target = &model->target,
             .weight = dataset.rule().weight,
             .weight_unit = weight_unit,
             .class_weights = class_weights});
  ErrorSampler sampler(context, *model, IdSample(wanted, total));
  MeasuredRows measured;

  scan.run(measuring_pass(rows), 0,
           [&](const Features& window, uint64_t) { context.timed("score", [&] { sampler.add(window, measured); }); });
  return measured;
}

MeasuredRows measure_errors(Executor& executor, const Model& model, const LabelBinding& labels, TrainingRows rows,
                            uint64_t wanted) {
  const uint64_t total = Scan::rows_in({.rows = rows}, false, executor.dataset().totals().rows);
  return executor.aggregate(
      SampledErrors{SentModel(model), rows, wanted, total, labels.weight_unit, labels.class_weights});
}

MeasuredRows errors_of_second_fit(Executor& executor, TrainSpec spec, const Model& model) {
  const Reservation memory = executor.context().budget().reserve(2 * model.bytes(), "the model");
  spec.problem.holds_out_validation = true;
  const uint64_t wanted = std::exchange(spec.problem.measured_rows, 0);
  MeasuredRows measured =
      measure_errors(executor, *fit(executor, spec, model, {}).model, spec.labels, TrainingRows::kValidation, wanted);
  measured.are_like_other_rows = true;
  return measured;
}

}  // namespace headrace
