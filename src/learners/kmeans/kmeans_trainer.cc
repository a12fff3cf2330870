#include "learners/kmeans/kmeans_trainer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "base/text.h"
#include "kernels/kernels.h"
#include "learners/kmeans/kmeans_gpu.h"
#include "learners/kmeans/kmeans_model.h"
#include "learners/kmeans/kmeans_seeding.h"
#include "model/weight_tables.h"

namespace headrace {
namespace {

constexpr size_t kBatchRows = 1U << 15;
constexpr uint32_t kMaxLloydPasses = 100;

size_t coreset_rows(const Problem& problem, size_t clusters) {
  return std::min<uint64_t>(problem.rows.training(),
                            std::max(fit_cells(1U << 22, problem.shape.dense, 2048, 1U << 15), 32 * clusters));
}

class KmeansTrainer final : public Trainer, public Replication {
 public:
  KmeansTrainer(const Workspace& workspace, const TrainSpec& spec, size_t clusters)
      : context_(workspace.context),
        problem_(spec.problem),
        curve_(spec.curve),
        columns_(problem_.shape.dense),
        memory_(context_.budget().reserve(kmeans_trainer_bytes(problem_, clusters), "k-means")),
        coreset_(coreset_rows(problem_, clusters), columns_, problem_.seed),
        centres_(clusters * columns_),
        sums_(clusters, columns_) {
    if (workspace.gpu != nullptr) gpu_.emplace(*workspace.gpu, centres_, sums_, kBatchRows);
    const auto* start = dynamic_cast<const KmeansModel*>(spec.start);
    if (start == nullptr) return;
    std::ranges::copy(start->centres(), centres_.begin());
    std::vector<double> weights;
    for (const uint8_t packed : start->optimizer_state()) weights.push_back(std::max(unpack_log_byte(packed), 1.0F));
    start_batches(weights);
  }

  [[nodiscard]] std::optional<Pass> pass() const override {
    switch (progress_.stage) {
      case Stage::kSampling: return Pass{"seeding", TrainingRows::kAll, std::nullopt};
      case Stage::kBatches: return Pass{"mini-batches", TrainingRows::kAll, combine(problem_.seed, progress_.passes)};
      case Stage::kLloyd: return Pass{"refining", TrainingRows::kAll, std::nullopt};
      case Stage::kDone: break;
    }
    return std::nullopt;
  }
  [[nodiscard]] bool repeats() const override { return true; }

  [[nodiscard]] Replication* replication() override { return this; }
  /// Seeding works on a small sample, and so stays on the CPU.
  [[nodiscard]] DeviceState* device_state() override {
    return gpu_ && progress_.stage != Stage::kSampling ? &gpu_->device_state() : nullptr;
  }

  void consume(const Features& window) override {
    if (progress_.stage == Stage::kSampling) {
      coreset_.add(context_.pool(), window);
      return;
    }
    for (size_t first = 0; first < window.rows; first += kBatchRows) {
      const Features batch = window.slice(first, std::min(kBatchRows, window.rows - first));
      if (gpu_) {
        gpu_->add(batch, progress_.cost);
        if (progress_.stage == Stage::kBatches) gpu_->move();
        continue;
      }
      Centres(vector_kernels(), centres_, columns_).assign(context_.pool(), batch, nearest_.data(), distances_.data());
      sums_.add(context_.pool(), batch, nearest_.data());
      progress_.cost += std::transform_reduce(batch.weights, batch.weights + batch.rows, distances_.begin(), 0.0);
      if (progress_.stage == Stage::kBatches) sums_.move(centres_);
    }
  }

  void finish_pass() override {
    if (progress_.stage == Stage::kSampling) {
      seed();
    } else if (progress_.stage == Stage::kLloyd) {
      finish_lloyd_pass();
    } else if (!problem_.is_update) {
      start_lloyd_pass();
    } else {
      ++progress_.passes;
      if (progress_.passes == problem_.epochs.value_or(1)) progress_.stage = Stage::kDone;
    }
  }

  [[nodiscard]] TrainerState state() override {
    TrainerState state = replica_state();
    coreset_.add_state(state);
    return state;
  }

  [[nodiscard]] TrainerState replica_state() override {
    TrainerState state;
    state.array("centres", centres_).array("sums", sums_.sums).array("cluster_weights", sums_.weights);
    return state.value("progress", progress_);
  }

  void start_replica(const Replica& replica) override {
    coreset_.draw_apart(replica.number);
    progress_.cost = 0;
  }

  /// After seeding, the sums are the cost, then the growth of each centre's sums, and then that of each centre's
  /// weight.
  [[nodiscard]] Contribution contribution(const Replica& /*replica*/, const Parts& start) override {
    if (progress_.stage == Stage::kSampling) return coreset_.contribution();
    const ByteView start_sums = start.at("sums").bytes;
    const ByteView start_weights = start.at("cluster_weights").bytes;
    Contribution result{{progress_.cost}};
    for (size_t i = 0; i < sums_.sums.size(); ++i)
      result.sums.push_back(sums_.sums[i] - item_at<double>(start_sums, i));
    for (size_t k = 0; k < sums_.weights.size(); ++k)
      result.sums.push_back(sums_.weights[k] - item_at<double>(start_weights, k));
    return result;
  }

  void absorb(const Contribution& sum, uint64_t rows) override {
    if (progress_.stage == Stage::kSampling) {
      coreset_.absorb(sum, rows);
      return;
    }
    const double* next = sum.sums.data();
    progress_.cost += *next++;
    for (double& total : sums_.sums) total += *next++;
    for (double& total : sums_.weights) total += *next++;
    if (progress_.stage == Stage::kBatches) sums_.move(centres_);
  }

  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) override {
    std::vector<size_t> order(sums_.weights.size());
    std::iota(order.begin(), order.end(), 0);
    // Clusters are numbered from the largest down, except that an update keeps their earlier numbers.
    if (!problem_.is_update)
      std::ranges::stable_sort(order, std::greater(), [&](size_t k) { return sums_.weights[k]; });
    std::vector<float> centres;
    std::vector<uint8_t> weights;
    for (const size_t k : order) {
      std::copy_n(&centres_[k * columns_], columns_, std::back_inserter(centres));
      weights.push_back(pack_log_byte(static_cast<float>(sums_.weights[k])));
    }
    return std::make_unique<KmeansModel>(spec, std::move(centres), std::move(weights));
  }

 private:
  enum class Stage : uint32_t { kSampling, kBatches, kLloyd, kDone };

  [[nodiscard]] bool fits_coreset() const { return coreset_.rows().rows == problem_.rows.training(); }

  void seed() {
    coreset_.finish();
    const Features sample = coreset_.rows();
    std::ranges::copy(seed_centres(context_, sample, columns_, sums_.weights.size(), problem_.seed), centres_.begin());
    if (fits_coreset()) {
      start_lloyd_pass();
    } else {
      start_batches(std::vector(sums_.weights.size(),
                                static_cast<double>(sample.rows) / static_cast<double>(sums_.weights.size())));
    }
  }

  /// Starts the mini-batch stage, treating each centre as the mean of rows with the given total weight.
  void start_batches(const std::vector<double>& weights) {
    std::ranges::copy(weights, sums_.weights.begin());
    for (size_t i = 0; i < centres_.size(); ++i)
      sums_.sums[i % columns_ * weights.size() + i / columns_] = centres_[i] * weights[i / columns_];
    progress_.stage = Stage::kBatches;
  }

  void start_lloyd_pass() {
    sums_.clear();
    progress_.cost = 0;
    progress_.stage = Stage::kLloyd;
  }

  /// When training stops, the centres are not moved again, so every centre is known to have rows.
  void finish_lloyd_pass() {
    if (curve_ != nullptr) curve_->add_training(progress_.cost, problem_.rows.training());
    std::vector<float> moved = centres_;
    const double gain = sums_.move(moved);
    const bool has_empty = refill_empty(context_, coreset_.rows(), sums_.weights, moved);
    ++progress_.passes;
    const double tolerance = problem_.rows.training() < 1'000'000 ? 1e-6 : 3e-4;
    const bool has_converged = gain <= tolerance * progress_.cost;
    const bool is_out_of_passes = progress_.passes >= problem_.epochs.value_or(kMaxLloydPasses);
    if (!has_empty && (has_converged || is_out_of_passes)) {
      progress_.stage = Stage::kDone;
      return;
    }
    if (has_empty && progress_.passes > problem_.epochs.value_or(0) + kMaxLloydPasses)
      throw Error(ErrorKind::kData, "too_few_points", "some points are too close together to be clusters of their own",
                  "Pass a smaller [--param k]."_msg);
    std::ranges::copy(moved, centres_.begin());
    start_lloyd_pass();
  }

  Context& context_;
  const Problem problem_;
  CurveRecorder* const curve_;
  const size_t columns_;
  const Reservation memory_;
  Coreset coreset_;
  std::vector<float> centres_;
  CentreSums sums_;
  std::vector<uint32_t> nearest_ = std::vector<uint32_t>(kBatchRows);
  std::vector<float> distances_ = std::vector<float>(kBatchRows);
  struct Progress {
    double cost = 0;
    Stage stage = Stage::kSampling;
    uint32_t passes = 0;
    void fields(auto& archive) { archive(cost, stage, passes); }
  };
  Progress progress_;
  std::optional<CentresOnGpu> gpu_;
};

}  // namespace

uint64_t kmeans_trainer_bytes(const Problem& problem, size_t clusters) {
  const size_t candidates = 12 * clusters + 256;  // k-means|| draws about this many candidates.
  return Coreset::bytes(coreset_rows(problem, clusters) + 4 * candidates, problem.shape.dense) +
         Centres::scratch_bytes(candidates) + 4 * kMiB;
}

std::unique_ptr<Trainer> make_kmeans_trainer(const Workspace& workspace, const TrainSpec& spec) {
  return std::make_unique<KmeansTrainer>(workspace, spec, spec.problem.params.integer("k"));
}

}  // namespace headrace
