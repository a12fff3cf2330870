#include "learners/mlp/mlp_trainer.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/random.h"
#include "base/text.h"
#include "kernels/kernels.h"
#include "kernels/multiplier.h"
#include "learners/mlp/mlp_gpu.h"
#include "learners/mlp/mlp_model.h"
#include "learners/mlp/mlp_optimiser.h"
#include "learners/mlp/mlp_plan.h"
#include "model/weight_tables.h"
#include "runtime/worker_states.h"
#include "train/epoch_schedule.h"

namespace headrace {
namespace {

using Step = EpochSchedule::Step;

struct LearningRates {
  double adam;
  float embedding;
  float embedding_prior;
};

constexpr LearningRates kSmallTableRates{6e-3, 0.03F, 0.02F};
/// A large table gets few epochs, so a rare value's first steps are all that it gets, and their noise stays.
constexpr LearningRates kLargeTableRates{3e-3, 0.08F, 4};
/// The share of the mean of the weights that an epoch leaves as it is.
constexpr float kAverageDecay = 0.8F;
/// A packed sum is precise only from 1 up, so the sums are multiplied by this before they are stored.
constexpr float kStoredSumUnit = 1000;
constexpr double kWarmUpSteps = 30;
/// Replicas are averaged kUsualRounds times in a pass, unless a round's steps would then fall outside these bounds.
constexpr uint64_t kUsualRounds = 4;
constexpr uint64_t kMinRoundSteps = 16;
constexpr uint64_t kMaxRoundSteps = 256;

/// For a regression, a squared gradient understates the curvature by a factor of the residuals' variance. This variance
/// is assumed until a round has measured it.
constexpr float kInitialNoise = 0.05F;

/// The position of each sum in a replica's contribution. The last two are weighted by the replica's share of the rows,
/// so merging averages them.
enum MlpSumIndex : size_t { kLossSum, kWeightSum, kMeanSteps, kMeanLog2Scale, kMlpSumCount };

/// An embedding's sum of squared gradients at the start of a round, and what the round added to it.
struct SquaredGradients {
  float before;
  float added;
};

class MlpTrainer final : public Trainer, public Replication {
 public:
  MlpTrainer(const Workspace& workspace, const TrainSpec& spec)
      : context_(workspace.context),
        problem_(spec.problem),
        curve_(spec.curve),
        options_(problem_.params),
        rates_(is_large_table(problem_) ? kLargeTableRates : kSmallTableRates),
        plan_(problem_, options_),
        layout_(plan_.layout),
        memory_(context_.budget().reserve(plan_.memory().total(), "the network")),
        schedule_(problem_.epochs, problem_.rows, EpochSchedule::patience_for_noisy_epochs(problem_.rows),
                  problem_.max_epochs),
        weights_(layout_.size()),
        best_(schedule_.step() == Step::kTrainOnFit ? layout_.size() : 0),
        average_(plan_.averages_epochs ? layout_.size() : 0),
        optimiser_(context_.pool(), plan_) {
    initialise(dynamic_cast<const MlpModel*>(spec.start));
    context_.profiler().raise("batch_rows", static_cast<double>(plan_.batch));
    if (options_.precision == Precision::kFp32 && has_native_bf16()) context_.profiler().raise("could_use_bf16", 1);
    if (workspace.gpu == nullptr) {
      tiles_.emplace(context_, MlpTile::bytes(layout_, plan_.tile), "the network",
                     [this] { return MlpTile(layout_, *problem_.loss, plan_.tile, options_.precision); });
      return;
    }
    std::vector<bool> uses_adam;
    for (size_t t = 0; t < layout_.tables().size(); ++t) uses_adam.push_back(plan_.uses_adam(t));
    gpu_.emplace(*workspace.gpu, layout_, *problem_.loss, options_.gpu_precision, plan_.batch, uses_adam,
                 MlpOnGpu::State{weights_.span(), optimiser_.moments.span(), optimiser_.sums.span(), scale_,
                                 progress_.loss, progress_.weight});
  }

  [[nodiscard]] DeviceState* device_state() override { return gpu_ ? &gpu_->device_state() : nullptr; }

  [[nodiscard]] Replication* replication() override { return this; }

  [[nodiscard]] std::optional<Pass> pass() const override {
    return has_diverged_ ? std::nullopt : schedule_.pass(problem_.seed, problem_.epochs);
  }
  [[nodiscard]] bool is_about_to_learn_validation_rows() const override {
    return schedule_.step() == EpochSchedule::Step::kTrainOnValidation && !has_diverged_;
  }
  [[nodiscard]] bool repeats() const override { return schedule_.max_epochs() > 1; }

  void consume(const Features& window) override {
    const bool learns = schedule_.step() != Step::kValidate;
    if (gpu_) {
      consume_on_gpu(window, learns);
      return;
    }
    const Stopwatch watch;
    for (size_t first = 0; first < window.rows && !has_diverged_; first += plan_.batch) {
      const Features batch = window.slice(first, std::min(plan_.batch, window.rows - first));
      const double loss = run(batch, learns);
      has_diverged_ = !std::isfinite(loss);
      progress_.loss += loss;
      record(loss, batch.rows);
      progress_.weight += std::reduce(batch.weights, batch.weights + batch.rows, 0.0);
      if (learns && !has_diverged_) step(batch);
      context_.check_cancelled_if_slow(watch);
    }
  }

  [[nodiscard]] bool wants_more_rows() const override { return !has_diverged_; }

  void finish_pass() override {
    // No sound network does this much worse than a constant on the rows that it learns from.
    const auto classes = static_cast<double>(problem_.target.keys.size());
    double constant = std::log(std::max({2.0, classes, 1 + problem_.label_variance}));
    // Such a loss grows with the labels' distances, however far out a few of them are.
    if (problem_.loss->has_surrogate_hessians())
      constant += std::sqrt(problem_.label_variance) * static_cast<double>(problem_.target.outputs());
    const bool is_epoch = schedule_.step() == Step::kTrainOnAll || schedule_.step() == Step::kTrainOnFit;
    has_diverged_ |= !std::isfinite(progress_.loss);
    has_diverged_ |= is_epoch && progress_.loss > (problem_.is_update ? 1000 : 10) * constant * progress_.weight;
    if (schedule_.step() == Step::kValidate) {
      schedule_.loss() += progress_.loss;
      if (curve_ != nullptr) curve_->add_validation(progress_.loss, problem_.rows.of(Side::kValidation));
    } else if (gpu_) {
      record(progress_.loss, progress_.rows);
    }
    progress_ = {.steps = progress_.steps};
    const Step finished = schedule_.step();
    schedule_.finish_pass(weights_.span(), best_);
    if (plan_.averages_epochs) update_average(finished);
  }

  [[nodiscard]] TrainerState state() override {
    return replica_state()
        .array("best_weights", best_)
        .array("average_weights", average_)
        .value("averaged_epochs", averaged_epochs_)
        .value("has_diverged", has_diverged_);
  }

  [[nodiscard]] std::vector<double> merge_points(uint64_t rows) const override {
    const uint64_t steps = schedule_.step() == Step::kValidate ? 0 : rows / problem_.replicas / plan_.batch;
    return even_merge_points(
        std::clamp(steps / kMinRoundSteps, uint64_t{1}, std::max(steps / kMaxRoundSteps, kUsualRounds)));
  }

  [[nodiscard]] TrainerState replica_state() override {
    TrainerState state;
    state.array("weights", weights_).array("sums", optimiser_.sums).array("moments", optimiser_.moments);
    state.value("schedule", schedule_).value("progress", progress_).value("noise", noise_).value("loss_scale", scale_);
    return state;
  }

  void start_replica(const Replica& replica) override {
    progress_.loss = progress_.weight = 0;
    first_row_ = progress_.rows;
    row_pace_ = 1 / std::max(replica.share, 1e-9);
  }

  /// `moves` holds three arrays: the weights' weighted moves, the growth of AdaGrad's sums, and this replica's share of
  /// Adam's moments.
  [[nodiscard]] Contribution contribution(const Replica& replica, const Parts& start) override {
    Contribution result{.sums = std::vector<double>(kMlpSumCount)};
    result.sums[kLossSum] = progress_.loss;
    result.sums[kWeightSum] = progress_.weight;
    result.sums[kMeanSteps] = replica.share * static_cast<double>(progress_.steps);
    result.sums[kMeanLog2Scale] = replica.share * std::log2(scale_.factor);
    if (schedule_.step() == Step::kValidate) return result;
    const auto share = static_cast<float>(replica.share);
    const ByteView start_weights = start.at("weights").bytes;
    const ByteView start_sums = start.at("sums").bytes;
    result.moves = Pages<float>(weights_.size() + optimiser_.sums.size() + optimiser_.moments.size());
    float* added = &result.moves[weights_.size()];
    for (size_t i = 0; i < optimiser_.sums.size(); ++i) added[i] = optimiser_.sums[i] - item_at<float>(start_sums, i);
    for_each_stiffness(
        share, [&](size_t slot) { return SquaredGradients{item_at<float>(start_sums, slot), added[slot]}; },
        [&](size_t i, float factor) { result.moves[i] = (weights_[i] - item_at<float>(start_weights, i)) * factor; });
    std::ranges::transform(optimiser_.moments.span(), added + optimiser_.sums.size(),
                           [&](float moment) { return share * moment; });
    return result;
  }

  void absorb(const Contribution& sum, uint64_t rows) override {
    const double loss = sum.sums[kLossSum];
    const double weight = sum.sums[kWeightSum];
    has_diverged_ |= !std::isfinite(loss);
    progress_.loss += loss;
    progress_.weight += weight;
    if (schedule_.step() == Step::kValidate) return;
    progress_.steps = std::llround(sum.sums[kMeanSteps]);
    progress_.rows += rows;
    if (!gpu_) record(loss, rows);
    scale_.factor = std::exp2(static_cast<float>(std::round(sum.sums[kMeanLog2Scale])));
    const float* added = &sum.moves[weights_.size()];
    for_each_stiffness(
        1, [&](size_t slot) { return SquaredGradients{optimiser_.sums[slot], added[slot]}; },
        [&](size_t i, float factor) { weights_[i] += sum.moves[i] / factor; });
    for (size_t i = 0; i < optimiser_.sums.size(); ++i) optimiser_.sums[i] += added[i];
    std::copy_n(added + optimiser_.sums.size(), optimiser_.moments.size(), optimiser_.moments.data());
    noise_ = static_cast<float>(std::clamp(2 * loss / weight, 1e-4, 1.0));
  }

  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) override {
    std::vector<float> weights(weights_.span().begin(), weights_.span().end());
    if (has_diverged_) throw diverged();
    check_finite(weights);
    std::vector<uint8_t> sums;
    for (const float sum : optimiser_.sums.span()) sums.push_back(pack_log_byte(sum * kStoredSumUnit));
    return std::make_unique<MlpModel>(spec, options_.architecture, std::move(weights), std::move(sums));
  }

 private:
  /// Calls `visit(i, factor)` for each weight, where `factor` is its stiffness. Weights that Adam trains are averaged,
  /// so their factor is `share`. `sums_of` returns a slot's SquaredGradients.
  void for_each_stiffness(float share, auto sums_of, auto visit) const {
    // A row's embeddings all correct the same error, so each does more than its own step shows.
    const float overlap = std::max(4.0F, static_cast<float>(problem_.replicas) / 2);
    const float rate = overlap * rates_.embedding * static_cast<float>(options_.rate);
    const float curvature_unit = problem_.target.task == Task::kRegression ? 1 / noise_ : 1;
    const size_t size = layout_.embedding();
    for (size_t i = 0; i < layout_.layer_weights(); ++i) visit(i, share);
    for (size_t t = 0; t < layout_.tables().size(); ++t) {
      const MlpLayout::Table& table = layout_.tables()[t];
      for (size_t slot = 0, first_slot = layout_.first_slot(t); slot < table.slots; ++slot) {
        const auto [before, added] = sums_of(first_slot + slot);
        const float factor = plan_.uses_adam(t)
                                 ? share
                                 : stiffness(before + rates_.embedding_prior, added, added * curvature_unit, rate);
        for (size_t i = table.offset + slot * size; i < table.offset + (slot + 1) * size; ++i) visit(i, factor);
      }
    }
  }

  void update_average(Step finished) {
    if (finished == Step::kTrainOnFit) {
      // The first epochs are poor, so the mean forgets them sooner.
      const auto count = static_cast<float>(averaged_epochs_++);
      const float decay = std::min(kAverageDecay, count / (count + 3));
      for (size_t i = 0; i < weights_.size(); ++i) average_[i] += (1 - decay) * (weights_[i] - average_[i]);
    }
    if (schedule_.step() >= Step::kTrainOnValidation) {
      average_ = {};
    } else if (averaged_epochs_ > 0) {
      std::ranges::swap_ranges(weights_.span(), average_.span());
    }
  }

  [[nodiscard]] Dropout dropout(bool learns) const {
    return {learns ? options_.dropout : 0, static_cast<uint32_t>(combine(problem_.seed, progress_.steps))};
  }

  void record(double loss, uint64_t rows) const {
    if (curve_ != nullptr && schedule_.step() != Step::kValidate) curve_->add_training(loss, rows);
  }

  void initialise(const MlpModel* start) {
    if (start != nullptr) {
      std::ranges::copy(start->weights(), weights_.data());
      for (size_t i = 0; i < optimiser_.sums.size(); ++i)
        optimiser_.sums[i] = unpack_log_byte(start->optimizer_state()[i]) / kStoredSumUnit;
      return;
    }
    // Embeddings start at zero, and those of unseen values stay there.
    Random random(problem_.seed);
    for (const MlpLayout::Layer& layer : layout_.layers()) {
      const double reach = std::sqrt(6.0 / static_cast<double>(layer.inputs + layer.outputs));
      for (size_t i = layer.offset; i < layer.biases(); ++i)
        weights_[i] = static_cast<float>((2 * random.unit() - 1) * reach);
      // With biases of zero, ReLU would pass no gradient to the embeddings.
      std::fill_n(&weights_[layer.biases()], layer.outputs, 0.01F);
    }
    std::ranges::copy(problem_.starting_margins(), &weights_[layout_.layers().back().biases()]);
  }

  [[nodiscard]] bool scales_loss() const { return options_.precision == Precision::kFp16; }
  [[nodiscard]] float loss_factor() const { return scales_loss() ? scale_.factor : 1; }

  void consume_on_gpu(const Features& window, bool learns) {
    for (size_t start = 0; start < window.rows; start += gpu_->max_rows()) {
      const Features rows = window.slice(start, std::min(gpu_->max_rows(), window.rows - start));
      for (size_t first = 0; first < rows.rows; first += plan_.batch) {
        const Features batch = rows.slice(first, std::min(plan_.batch, rows.rows - first));
        gpu_->forward(batch, dropout(learns));
        if (!learns) continue;
        const MlpStepRates rates = next_rates(batch);
        gpu_->step(batch, rates.adam, rates.embedding_rate, rates.embedding_prior);
      }
      gpu_->add_losses(rows);
    }
  }

  double run(const Features& batch, bool learns) {
    const size_t tiles = (batch.rows + plan_.tile - 1) / plan_.tile;
    std::vector<double> losses(tiles);
    tiles_.value().for_each(std::min(plan_.lanes, tiles), [&](size_t lane, MlpTile& tile) {
      for (size_t t = lane; t < tiles; t += plan_.lanes) {
        const size_t first = t * plan_.tile;
        losses[t] = tile.forward(batch.slice(first, std::min(plan_.tile, batch.rows - first)), weights_.data(),
                                 loss_factor(), dropout(learns), first);
        if (learns)
          tile.backward(weights_.data(), optimiser_.layer_gradients(lane), t != lane,
                        optimiser_.embedding_gradients(first));
      }
    });
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  /// Returns the factor on the learning rate. It falls to zero over the whole run if the run's length is known, and
  /// otherwise over each epoch.
  [[nodiscard]] double pace() const {
    const double seen = static_cast<double>(first_row_) + row_pace_ * static_cast<double>(progress_.rows - first_row_);
    const double warm_up = std::min(1.0, static_cast<double>(progress_.steps) / kWarmUpSteps) * options_.rate *
                           (problem_.is_update ? 0.3 : 1);
    if (schedule_.step() == Step::kTrainOnAll)
      return warm_up *
             (1 - (schedule_.epoch() + seen / static_cast<double>(problem_.rows.training())) / schedule_.max_epochs());
    const bool finishes = schedule_.step() == Step::kTrainOnValidation;
    const double left = 1 - seen / static_cast<double>(problem_.rows.of(finishes ? Side::kValidation : Side::kFit));
    return warm_up * left * (finishes ? 0.1 : 1) / (1 + schedule_.epoch() / 16.0);
  }

  /// Counts a step, and returns its rates.
  MlpStepRates next_rates(const Features& batch) {
    ++progress_.steps;
    const auto steps = static_cast<double>(progress_.steps);
    const double pace = this->pace();
    // Averaging replicas settles their noise, as a larger batch would.
    const double stride = std::sqrt(std::clamp<double>(static_cast<double>(problem_.replicas), 1, 16));
    const AdamStep adam{.scale = 1 / static_cast<float>(plan_.batch),
                        .l2 = static_cast<float>(options_.l2.value_or(
                            std::clamp(50 / static_cast<double>(problem_.rows.training()), 1e-6, 1e-4))),
                        .rate = static_cast<float>(rates_.adam * pace * stride *
                                                   std::sqrt(1 - std::pow(AdamStep::kSecondDecay, steps)) /
                                                   (1 - std::pow(AdamStep::kFirstDecay, steps)))};
    progress_.rows += batch.rows;
    const float embedding_pace = 0.4F + 0.6F * std::min(static_cast<float>(pace), 1.0F);
    return {adam, rates_.embedding * embedding_pace * static_cast<float>(options_.rate), rates_.embedding_prior};
  }

  void step(const Features& batch) {
    const MlpStepRates rates = next_rates(batch);
    if (scales_loss()) {
      const bool is_finite = optimiser_.unscale(batch, scale_.factor);
      scale_.update(!is_finite);
      if (!is_finite) return;
    }
    optimiser_.step(batch, rates, weights_.data());
  }

  Context& context_;
  const Problem problem_;
  CurveRecorder* const curve_;
  const MlpOptions options_;
  const LearningRates rates_;
  const MlpPlan plan_;
  const MlpLayout& layout_;
  const Reservation memory_;
  std::optional<WorkerStates<MlpTile>> tiles_;  ///< It is empty when training on a GPU.
  bool has_diverged_ = false;
  EpochSchedule schedule_;
  Pages<float> weights_;
  Pages<float> best_;
  /// The mean of the epochs' weights. During validation, it has changed places with `weights_`.
  Pages<float> average_;
  uint32_t averaged_epochs_ = 0;
  MlpOptimiser optimiser_;
  struct Progress {
    uint64_t steps = 0;
    uint64_t rows = 0;  ///< This count and the sums below cover the current pass.
    double loss = 0;
    double weight = 0;
    void fields(auto& archive) { archive(steps, rows, loss, weight); }
  };
  Progress progress_;
  /// Each row that a replica sees after `first_row_` stands for `row_pace_` rows of the pass.
  uint64_t first_row_ = 0;
  double row_pace_ = 1;
  float noise_ = kInitialNoise;  ///< The residuals' variance in the last round.
  LossScale scale_;
  std::optional<MlpOnGpu> gpu_;
};

}  // namespace

TrainerMemory mlp_trainer_memory(const Problem& problem) {
  const MlpPlan plan(problem, MlpOptions(problem.params));
  TrainerMemory memory = plan.memory();
  memory.activations = MlpTile::bytes(plan.layout, plan.tile);
  return memory;
}

std::unique_ptr<Trainer> make_mlp_trainer(const Workspace& workspace, const TrainSpec& spec) {
  return std::make_unique<MlpTrainer>(workspace, spec);
}

}  // namespace headrace
