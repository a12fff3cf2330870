// The interface that each learning algorithm implements, and the description of what it is asked to learn.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/api.h"
#include "train/learning_curve.h"
#include "train/parameters.h"
#include "train/trainer.h"

namespace headrace {

/// What a learner is asked to learn. It is the same on the driver and on every worker.
struct Problem {
  FeatureShape shape;
  Target target;  ///< Its class shares are those after weighting and sampling.
  LossHandle loss;
  Params params;
  RowCounts rows;
  std::optional<uint32_t> epochs;
  uint64_t seed = 0;
  double label_variance = 0;          ///< The variance of a regression's coded labels.
  bool holds_out_validation = false;  ///< The validation rows may be measured, but not learned from.
  bool validates_on_latest = false;   ///< The validation rows are the latest training rows, and not a random share.
  bool is_update = false;             ///< Training continues from an earlier model.
  uint64_t earlier_rows = 0;          ///< The rows that the earlier model has seen.
  uint64_t replicas = 0;              ///< The number of shards on a cluster, and otherwise 0.
  bool wants_gpu = false;             ///< The user has asked for a GPU.
  std::vector<int8_t> directions;     ///< The monotone constraints, as `dense_directions` gives them.
  /// About this many validation rows are to be scored, if there is a moment before those are learned from.
  uint64_t measured_rows = 0;
  Effort effort = Effort::kStandard;
  /// A learner that makes epochs until it stops improving makes at most this many.
  std::optional<uint32_t> max_epochs;

  /// On a cluster, whether all workers multiply in bf16, and round alike. Only the driver knows it.
  std::optional<bool> workers_share_bf16;

  /// Returns the option that only the CPU can follow, or null.
  [[nodiscard]] const char* cpu_only_option() const {
    if (target.task == Task::kRanking) return "[--task ranking]"_msg;
    return directions.empty() ? nullptr : "[--monotone]"_msg;
  }

  /// Returns what the loss must be divided by to be about a log likelihood. It is 1, but for rare counts and claims,
  /// which are coded as large numbers.
  [[nodiscard]] double dispersion() const { return std::max(1.0, std::min(target.min_dispersion, label_variance)); }
  /// Returns each output's margin for the best constant prediction.
  [[nodiscard]] std::vector<float> starting_margins() const { return loss->starting_margins(target); }

  void fields(auto& archive) {
    archive(shape.dense, shape.tables, shape.sparse, shape.crosses, shape.spread_numbers, target, loss, params, rows,
            epochs, seed, label_variance, holds_out_validation, validates_on_latest, is_update, earlier_rows, replicas,
            wants_gpu, directions, measured_rows, effort, max_epochs);
  }
};

/// A small job with which a GPU's self-check tries a learner's kernels.
struct GpuTrial {
  ParamValues params;
  std::optional<uint32_t> epochs = 1;
  Task task = Task::kBinary;
  std::string loss;        ///< It is empty for the task's default.
  bool is_update = false;  ///< It starts from a model that the CPU has learned from a few of the rows.
  float row_weight = 1;    ///< A large one makes the first gradients overflow fp16.
  /// How far the model's outputs may be from the CPU's, in their standard deviations. Rounding moves them far less.
  double tolerance = 0.02;
};

struct NetworkSize {
  std::vector<uint64_t> layer_weights;
  std::vector<uint64_t> table_weights;
  uint64_t batch_activations = 0;
};

/// What a trainer holds in memory, in bytes.
struct TrainerMemory {
  uint64_t parameters = 0;  ///< This includes the copy kept for the best epoch or the model.
  uint64_t gradients = 0;
  uint64_t optimiser = 0;
  uint64_t activations = 0;

  /// Splits `total` into the parameters and the rest, which counts as the optimiser's.
  [[nodiscard]] static TrainerMemory split(uint64_t total, uint64_t parameters) {
    return {.parameters = std::min(parameters, total), .optimiser = total - std::min(parameters, total)};
  }
  [[nodiscard]] uint64_t total() const { return parameters + gradients + optimiser + activations; }
};

/// What a learner can do, and what it needs of the job.
struct Capabilities {
  bool takes_crosses = false;
  bool takes_any_loss = false;  ///< If false, it takes only each task's default loss.
  bool can_rank = false;        ///< It keeps the lists of a ranking whole.
  bool keeps_monotone = false;  ///< It follows `Problem::directions` exactly.
  bool can_update = false;      ///< It can continue from a model given with --init.
  bool uses_gpu = false;        ///< Its trainer has a `device_state`.

  bool keeps_rows = false;  ///< Its trainer has a `round_training` part.
  /// It sums over all rows before each step. A shard may therefore hold any mix of labels, and the number of shards
  /// does not affect the model.
  bool sums_over_all_rows = false;
  /// It judges an update by early stopping. Other learners make one pass over the new rows.
  bool stops_updates_early = false;
  /// It fits heavy rows so closely that the usual correction for --balance overshoots.
  bool needs_recalibration = false;
  /// Its hashed features share 2^bits weights among all classes, instead of having as many for each.
  bool shares_slots_among_outputs = false;
};

/// A learner's costs, as far as they are known before the table is.
struct UsualCosts {
  uint64_t extra_bytes = 0;  ///< The memory that it needs beyond an ordinary job's.

  double cell_work = 1;  ///< Its work on a cell, where one multiply-add and one update count as 1.
};

class Ensemble;
struct TrainSpec;

/// What a trainer works with on this machine.
struct Workspace {
  Context& context;
  Gpu* gpu = nullptr;
};

/// A way to learn a model. Each has a folder in learners/, and a line in learners/registry.cc.
class Learner {
 public:
  virtual ~Learner() = default;

  ModelType model;
  std::vector<ParamSpec> params;
  Capabilities capabilities;
  UsualCosts costs;
  std::vector<GpuTrial> gpu_trials;  ///< Between them, they must launch each of its GPU kernels.
  /// If it is above 0, a cluster makes no more shards than leave each this many training rows.
  uint64_t min_shard_rows = 0;

  [[nodiscard]] const std::string& name() const { return model.name; }

  /// Returns null unless it combines other learners.
  [[nodiscard]] virtual const Ensemble* ensemble() const { return nullptr; }

  /// Throws a usage Error for values that are each in range but cannot be used. It runs before any row is read.
  virtual void check_params(const Params& /*values*/) const {}
  /// Says which features these values call for. By default, a parameter named `bits` sets how many slots hashed
  /// features share.
  virtual void choose_features(const Params& values, TransformOptions& options) const;
  /// Fills in the values that follow from the table or the machine, so that all workers get the same. Throws a usage
  /// Error for those that do not suit the table.
  virtual void settle_params(const Transforms& /*transforms*/, Problem& /*problem*/) const {}
  /// Estimates the memory that the trainer will reserve.
  [[nodiscard]] virtual TrainerMemory memory(const Problem& problem) const = 0;
  /// Returns nothing unless the model is a neural network.
  [[nodiscard]] virtual std::optional<NetworkSize> network_size(const Problem& /*problem*/) const {
    return std::nullopt;
  }
  /// Estimates how many passes the trainer makes when it stops by itself.
  [[nodiscard]] virtual double usual_passes(const Problem& problem) const;
  /// `spec` must outlive the trainer.
  [[nodiscard]] virtual std::unique_ptr<Trainer> make_trainer(const Workspace& workspace,
                                                              const TrainSpec& spec) const = 0;
};

/// Returns every learner, the default first. learners/registry.cc defines this function.
[[nodiscard]] HEADRACE_API const std::vector<const Learner*>& learners();
/// Returns the learner of that name, or null if there is none.
[[nodiscard]] const Learner* find_learner(std::string_view name);

/// All that it takes to train one model from a dataset.
struct TrainSpec {
  const Learner* learner = nullptr;
  const Transforms* transforms = nullptr;
  LabelBinding labels;
  Problem problem;
  // The next three stay on the driver. They are not sent to workers.
  const Model* start = nullptr;    ///< An earlier model of the same learner and shape, to go on from.
  bool damps_update = false;       ///< See `Model::damp_update`.
  CurveRecorder* curve = nullptr;  ///< Gets the training and validation losses.

  [[nodiscard]] uint64_t trainer_bytes() const { return learner->memory(problem).total(); }
  /// Returns the GPU memory that the trainer and its rows need.
  [[nodiscard]] uint64_t gpu_bytes() const;
  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& workspace) const;
  [[nodiscard]] Bytes encode() const;
};

/// A TrainSpec decoded from a message. It owns the transforms and the target that it points to.
class ReceivedSpec : public TrainSpec {
 public:
  explicit ReceivedSpec(ByteView bytes);
  ReceivedSpec(const ReceivedSpec&) = delete;
  ReceivedSpec& operator=(const ReceivedSpec&) = delete;
  ~ReceivedSpec() = default;

 private:
  Transforms own_transforms_;
};

}  // namespace headrace
