#include "learners/fm/fm_trainer.h"

#include <numeric>

#include "base/random.h"
#include "learners/fm/fm_model.h"
#include "model/weight_tables.h"
#include "train/epoch_schedule.h"

namespace headrace {
namespace {

using Step = EpochSchedule::Step;

/// How the slots of one kind of feature learn.
struct Pace {
  float rate;
  /// A slot's factors start at random within this distance of zero when it is first seen. Unseen slots stay zero.
  float first_factor_size;
};

constexpr Pace kCategoryPace{.rate = 0.5F, .first_factor_size = 0.1F};
/// Every row moves every dense feature's slot, and a product of two outliers is huge, so these go gently.
constexpr Pace kDensePace{.rate = 0.1F, .first_factor_size = 0.01F};
/// AdaGrad starts as if it had seen this much squared gradient, which damps a rare value's first steps.
constexpr float kPrior = 1;
/// The share by which steps have shrunk at the end of an epoch, or of a run whose length is known.
constexpr float kDecay = 0.5F;
/// A thread takes this many rows of a batch at a time.
constexpr size_t kTileRows = 128;
/// With fewer multiply-adds in a batch, handing over to other threads costs more than it saves.
constexpr size_t kMinParallelWork = 1U << 16;

FmLayout layout_for(const Problem& problem) {
  return {problem.shape, problem.target.outputs(), problem.params.integer("embedding")};
}

/// It follows from the data alone, so that threads change no result.
size_t batch_rows(const Problem& problem, const FmLayout& layout) {
  constexpr uint64_t kMinStepsInAPass = 256;
  const uint64_t own_rows = problem.rows.training() / std::max<uint64_t>(problem.replicas, 1);
  const size_t max_rows = fit_cells(1U << 21, layout.outputs() * layout.width(), 16, 2048);
  return std::clamp<size_t>(std::bit_floor(own_rows / kMinStepsInAPass), 16, max_rows);
}

/// The weights are frozen while a batch's margins are found, and each field's slots then belong to one thread.
class FmTrainer final : public Trainer, public Replication {
 public:
  FmTrainer(Context& context, const TrainSpec& spec)
      : context_(context),
        problem_(spec.problem),
        curve_(spec.curve),
        layout_(layout_for(problem_)),
        batch_rows_(batch_rows(problem_, layout_)),
        rate_factor_(static_cast<float>(problem_.params.number("rate"))),
        l2_(static_cast<float>(problem_.params.number("l2"))),
        memory_(context.budget().reserve(fm_trainer_memory(problem_).total(), "the model")),
        schedule_(problem_.epochs, problem_.rows, EpochSchedule::patience_for_noisy_epochs(problem_.rows)),
        weights_(layout_.size()),
        best_weights_(schedule_.step() == Step::kTrainOnFit ? layout_.size() : 0),
        gradients_(layout_.size()),
        squared_gradients_(layout_.slots()),
        has_gradient_(layout_.slots()),
        derivatives_(layout_.outputs() * batch_rows_),
        factor_sums_(derivatives_.size() * layout_.factors()) {
    if (const auto* start = dynamic_cast<const FmModel*>(spec.start)) {
      std::ranges::copy(start->weights(), weights_.data());
      std::ranges::transform(start->optimizer_state(), squared_gradients_.data(), unpack_log_byte);
      return;
    }
    const std::vector<float> biases = problem_.starting_margins();
    for (size_t k = 0; k < biases.size(); ++k) weights_[layout_.bias_slot(k) * layout_.width()] = biases[k];
  }

  [[nodiscard]] std::optional<Pass> pass() const override {
    return has_diverged_ ? std::nullopt : schedule_.pass(problem_.seed, problem_.epochs);
  }
  [[nodiscard]] bool is_about_to_learn_validation_rows() const override {
    return schedule_.step() == EpochSchedule::Step::kTrainOnValidation && !has_diverged_;
  }
  [[nodiscard]] bool repeats() const override { return schedule_.max_epochs() > 1; }
  [[nodiscard]] bool wants_more_rows() const override { return !has_diverged_; }

  void consume(const Features& window) override {
    const Stopwatch watch;
    for (size_t first = 0; first < window.rows; first += batch_rows_) {
      const Features batch = window.slice(first, std::min(batch_rows_, window.rows - first));
      const double loss = differentiate(batch);
      if (learns()) step(batch);
      count(loss, batch.rows);
      context_.check_cancelled_if_slow(watch);
    }
  }

  void finish_pass() override {
    if (!learns()) {
      schedule_.loss() = progress_.loss;
      if (curve_ != nullptr) curve_->add_validation(progress_.loss, problem_.rows.of(Side::kValidation));
    }
    progress_ = {};
    schedule_.finish_pass(weights_.span(), best_weights_);
  }

  [[nodiscard]] TrainerState state() override {
    return replica_state().array("best_weights", best_weights_).value("has_diverged", has_diverged_);
  }

  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) override {
    std::vector<float> weights(weights_.span().begin(), weights_.span().end());
    if (has_diverged_) throw diverged();
    check_finite(weights);
    std::vector<uint8_t> sums(layout_.slots());
    // A sum that is not zero says that its slot has been seen, so it may not be rounded to that.
    std::ranges::transform(squared_gradients_.span(), sums.begin(),
                           [](float sum) { return std::max<uint8_t>(pack_log_byte(sum), sum > 0 ? 1 : 0); });
    return std::make_unique<FmModel>(spec, layout_.factors(), std::move(weights), std::move(sums));
  }

  [[nodiscard]] Replication* replication() override { return this; }

  [[nodiscard]] std::vector<double> merge_points(uint64_t rows) const override {
    constexpr uint64_t kStepsInARound = 256;
    constexpr uint64_t kMinRounds = 4;
    if (!learns()) return {1};
    return even_merge_points(std::max(rows / problem_.replicas / batch_rows_ / kStepsInARound, kMinRounds));
  }

  [[nodiscard]] TrainerState replica_state() override {
    TrainerState state;
    state.array("weights", weights_).array("squared_gradients", squared_gradients_);
    return state.value("schedule", schedule_).value("progress", progress_);
  }

  void start_replica(const Replica& replica) override {
    progress_.loss = 0;
    rows_per_own_row_ = 1 / std::max(replica.share, 1e-9);
  }

  /// The replicas' moves of a slot are averaged, each weighted by the squared gradients that it has added there.
  /// `moves` holds the weighted moves, and then those additions.
  [[nodiscard]] Contribution contribution(const Replica& /*replica*/, const Parts& start) override {
    Contribution result{.sums = {progress_.loss}};
    if (!learns()) return result;
    const ByteView start_weights = start.at("weights").bytes;
    const ByteView start_sums = start.at("squared_gradients").bytes;
    result.moves = Pages<float>(layout_.size() + layout_.slots());
    for (size_t slot = 0; slot < layout_.slots(); ++slot) {
      const float added = squared_gradients_[slot] - item_at<float>(start_sums, slot);
      result.moves[layout_.size() + slot] = added;
      for (size_t i = slot * layout_.width(); i < (slot + 1) * layout_.width(); ++i)
        result.moves[i] = added * (weights_[i] - item_at<float>(start_weights, i));
    }
    return result;
  }

  void absorb(const Contribution& sum, uint64_t rows) override {
    count(sum.sums[0], rows);
    if (!learns()) return;
    for (size_t slot = 0; slot < layout_.slots(); ++slot) {
      const float added = sum.moves[layout_.size() + slot];
      if (added == 0) continue;
      squared_gradients_[slot] += added;
      for (size_t i = slot * layout_.width(); i < (slot + 1) * layout_.width(); ++i)
        weights_[i] += sum.moves[i] / added;
    }
  }

 private:
  /// How far the current pass has come.
  struct Progress {
    double rows = 0;
    double loss = 0;
    void fields(auto& archive) { archive(rows, loss); }
  };

  [[nodiscard]] bool learns() const { return schedule_.step() != Step::kValidate; }

  [[nodiscard]] unsigned threads_for(const Features& batch) const {
    const size_t work = batch.rows * layout_.outputs() * layout_.fields().size() * layout_.width();
    return work < kMinParallelWork ? 1 : context_.pool().size();
  }

  void count(double loss, uint64_t rows) {
    has_diverged_ |= !std::isfinite(loss);
    progress_.loss += loss;
    progress_.rows += rows_per_own_row_ * static_cast<double>(rows);
    if (curve_ != nullptr && learns()) curve_->add_training(loss, rows);
  }

  [[nodiscard]] float* sums_of(size_t output, size_t row) {
    return &factor_sums_[(output * batch_rows_ + row) * layout_.factors()];
  }

  /// Sets each row's factor sums and the loss's derivatives by its margins. Returns the summed loss.
  double differentiate(const Features& batch) {
    const Outputs all{derivatives_.data(), batch_rows_, layout_.outputs()};
    std::vector<double> losses((batch.rows + kTileRows - 1) / kTileRows);
    context_.pool().for_each(losses.size(), threads_for(batch), [&](size_t tile, unsigned) {
      const size_t first = tile * kTileRows;
      const size_t end = std::min(first + kTileRows, batch.rows);
      for (size_t k = 0; k < all.count; ++k) {
        for (size_t r = first; r < end; ++r) all[k][r] = layout_.margin(weights_.data(), batch, r, k, sums_of(k, r));
      }
      losses[tile] = problem_.loss->differentiate(batch.slice(first, end - first), all.from_row(first), nullptr);
    });
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  /// The factor on every learning rate. It shrinks as a pass goes on, which settles the noise of the steps.
  [[nodiscard]] float rate_now() const {
    const RowCounts& rows = problem_.rows;
    double done = 1;
    if (schedule_.step() == Step::kTrainOnFit) done = progress_.rows / static_cast<double>(rows.of(Side::kFit));
    if (schedule_.step() == Step::kTrainOnAll)
      done = (schedule_.epoch() + progress_.rows / static_cast<double>(rows.training())) / schedule_.max_epochs();
    return rate_factor_ * (1 - kDecay * static_cast<float>(done));
  }

  void step(const Features& batch) {
    const std::vector<FmLayout::Field>& fields = layout_.fields();
    const float rate = rate_now();
    context_.pool().for_each(fields.size() * layout_.outputs(), threads_for(batch), [&](size_t job, unsigned) {
      step_field(fields[job % fields.size()], job / fields.size(), batch, rate);
    });
    for (size_t k = 0; k < layout_.outputs(); ++k) {
      const float* derivatives = &derivatives_[k * batch_rows_];
      const float gradient = std::accumulate(derivatives, derivatives + batch.rows, 0.0F);
      float& sum = squared_gradients_[layout_.bias_slot(k)];
      sum += gradient * gradient;
      weights_[layout_.bias_slot(k) * layout_.width()] -=
          rate * kCategoryPace.rate * gradient / std::sqrt(sum + kPrior);
    }
  }

  /// Sums the gradient of each slot that the batch has, and then takes one step for each of them.
  void step_field(const FmLayout::Field& field, size_t output, const Features& batch, float rate) {
    const size_t first_slot = layout_.first_slot(field, output);
    const float* derivatives = &derivatives_[output * batch_rows_];
    for (size_t r = 0; r < batch.rows; ++r) {
      const float* sums = sums_of(output, r);
      batch.for_each_value(field.source, r, [&](size_t slot, float value) {
        add_gradient(first_slot + slot, value, derivatives[r], l2_ * batch.weights[r], sums);
      });
    }
    Pace pace = field.source.kind == CellKind::kNumber ? kDensePace : kCategoryPace;
    pace.rate *= rate;
    // A gentle update should also be gentle with the values that are new to the model.
    if (problem_.is_update) pace.first_factor_size *= std::min(rate_factor_, 1.0F);
    for (size_t r = 0; r < batch.rows; ++r) {
      batch.for_each_value(field.source, r, [&](size_t slot, float) {
        if (has_gradient_[first_slot + slot] != 0) descend(first_slot + slot, pace);
      });
    }
  }

  void add_gradient(size_t slot, float value, float derivative, float l2, const float* __restrict sums) {
    const float* __restrict factors = &weights_[slot * layout_.width() + 1];
    float* __restrict gradient = &gradients_[slot * layout_.width()];
    const float scale = derivative * value;
    has_gradient_[slot] = 1;
    gradient[0] += scale;
    for (size_t f = 0; f < layout_.factors(); ++f)
      gradient[1 + f] += scale * (sums[f] - factors[f] * value) + l2 * factors[f];
  }

  /// Takes an AdaGrad step, and clears the slot's gradient.
  void descend(size_t slot, const Pace& pace) {
    const size_t width = layout_.width();
    float* weights = &weights_[slot * width];
    float* gradient = &gradients_[slot * width];
    float& sum = squared_gradients_[slot];
    const bool is_new = sum == 0;
    sum += std::inner_product(gradient, gradient + width, gradient, 0.0F);
    const float length = pace.rate / std::sqrt(sum + kPrior);

    for (size_t i = 0; i < width; ++i) weights[i] -= length * std::exchange(gradient[i], 0);
    has_gradient_[slot] = 0;
    if (!is_new || sum == 0) return;
    Random random(combine(problem_.seed, slot));
    for (size_t i = 1; i < width; ++i) weights[i] += pace.first_factor_size * static_cast<float>(2 * random.unit() - 1);
  }

  Context& context_;
  const Problem problem_;
  CurveRecorder* const curve_;
  const FmLayout layout_;
  const size_t batch_rows_;
  const float rate_factor_;
  const float l2_;
  const Reservation memory_;
  EpochSchedule schedule_;
  Progress progress_;
  bool has_diverged_ = false;
  double rows_per_own_row_ = 1;  ///< Each row that a replica sees stands for this many rows of the pass.
  Pages<float> weights_;
  Pages<float> best_weights_;
  Pages<float> gradients_;          ///< They are zero between batches.
  Pages<float> squared_gradients_;  ///< By slot.
  Pages<uint8_t> has_gradient_;     ///< By slot.
  std::vector<float> derivatives_;
  std::vector<float> factor_sums_;
};

}  // namespace

TrainerMemory fm_trainer_memory(const Problem& problem) {
  const FmLayout layout = layout_for(problem);
  // The weights are there twice: to keep the best epoch's, or else to hand them over.
  return {.parameters = 2 * layout.size() * sizeof(float),
          .gradients = layout.size() * sizeof(float) + layout.slots(),
          .optimiser = layout.slots() * (sizeof(float) + 1),
          .activations = layout.outputs() * batch_rows(problem, layout) * layout.width() * sizeof(float)};
}

std::unique_ptr<Trainer> make_fm_trainer(Context& context, const TrainSpec& spec) {
  return std::make_unique<FmTrainer>(context, spec);
}

}  // namespace headrace
