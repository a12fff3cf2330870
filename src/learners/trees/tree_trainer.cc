#include "learners/trees/tree_trainer.h"

#include "learners/linear/linear_steps.h"
#include "learners/trees/designer.h"
#include "learners/trees/schedule.h"
#include "learners/trees/trees_model.h"
#include "model/weight_tables.h"
#include "train/round_training.h"

namespace headrace::trees {
namespace {

/// What the driver of a cluster asks of the shards.
enum class Request : uint8_t { kDesign, kTables, kTrees };

/// Adds a shard's tables to those of the shards before it. Each weight counts by how much its shard saw of it.
void merge_tables(const InputTables& shard, InputTables& all) {
  std::ranges::transform(all.rows, shard.rows, all.rows.begin(), std::plus());
  std::ranges::transform(all.totals, shard.totals, all.totals.begin(), std::plus());
  for (size_t i = 0; i < all.weights.size(); ++i) {
    const float seen = unpack_log_byte(shard.optimizer_state[i]);
    const float all_seen = unpack_log_byte(all.optimizer_state[i]) + seen;
    if (all_seen > 0) all.weights[i] += (shard.weights[i] - all.weights[i]) * seen / all_seen;
    all.optimizer_state[i] = pack_log_byte(all_seen);
  }
}

/// It designs the inputs on its first rows, bins all rows, and then boosts.
class TreeTrainer final : public Trainer, public RoundTraining {
 public:
  TreeTrainer(const Workspace& workspace, const TrainSpec& spec)
      : context_(workspace.context),
        problem_(spec.problem),
        curve_(spec.curve),
        shards_(std::max<uint64_t>(problem_.replicas, 1)) {
    progress_.forest.base = problem_.starting_margins();
    const auto* start = dynamic_cast<const TreesModel*>(spec.start);
    if (start == nullptr) return;
    progress_.forest = start->forest();
    progress_.earlier_rounds = start->forest().rounds();
    earlier_plan_ = start->inputs().plan();
    earlier_tables_ = &start->tables();
  }

  [[nodiscard]] std::optional<Pass> pass() const override {
    if (!progress_.design)
      return is_idle() ? std::nullopt : std::optional(Pass{"sampling", TrainingRows::kAll, problem_.seed});
    return table_ ? table_->pass() : std::nullopt;
  }

  [[nodiscard]] bool wants_more_rows() const override { return !designer_ || designer_->wants_more_rows(); }
  [[nodiscard]] bool repeats() const override { return false; }

  void consume(const Features& window) override {
    if (table_) return table_->consume(window);
    if (!designer_) designer_.emplace(context_, problem_, earlier_plan());
    designer_->consume(window);
  }

  void finish_pass() override {
    if (table_) return table_->finish_pass();
    progress_.design = designer_.value().finish();
    designer_.reset();
    if (!is_shard_) start_binning();
  }

  [[nodiscard]] TrainerState state() override { return TrainerState().value("boosting", progress_); }
  [[nodiscard]] MeasuredRows measured_rows() const override { return progress_.measured; }
  [[nodiscard]] double validation_loss() const override {
    return std::isfinite(progress_.best_loss) ? progress_.best_loss : NAN;
  }
  [[nodiscard]] RoundTraining* round_training() override { return this; }

  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) override {
    context_.profiler().raise("tree_rounds", static_cast<double>(progress_.rounds_grown));
    forget_rows();
    if (!std::ranges::all_of(progress_.forest.nodes, [](const Node& node) { return std::isfinite(node.value); }))
      throw diverged();
    if (progress_.choice.linear_start) check_finite(tables_.weights);
    const Inputs inputs(problem_.shape, problem_.target.outputs(), progress_.design.value().inputs);
    if (inputs.plan().has_linear_start) keep_directions(problem_.directions, inputs.linear(), tables_.weights);
    return TreesModel::of_used_inputs(spec, std::move(progress_.forest), inputs, progress_.choice.linear_start,
                                      std::move(tables_));
  }

  [[nodiscard]] bool is_finished() const override {
    return progress_.phase == Progress::Phase::kDone && (problem_.replicas == 0 || request_ == Request::kTrees);
  }
  [[nodiscard]] uint64_t rounds() const override {
    const bool has_stopped_early = progress_.phase == Progress::Phase::kDone && !TreeOptions(problem_).rounds;
    return has_stopped_early ? progress_.forest.rounds() - progress_.earlier_rounds : progress_.rounds_grown;
  }

  void run_round() override {
    if (!schedule_) {
      schedule_.emplace(context_, problem_, table_.value(), 0, progress_, curve_);
      context_.begin("boosting", TreeOptions(problem_).rounds.value_or(1));
    }
    schedule_->step();
  }

  void start_passes() override {
    if (progress_.design) start_binning();
  }

  void finish_passes() override {
    if (table_) tables_ = table_->take_tables(tables_memory_);
  }

  void forget_rows() override {
    schedule_.reset();
    table_.reset();
  }

  [[nodiscard]] RoundForecast forecast() const override { return forecast_rounds(problem_, progress_, table_.value()); }

  [[nodiscard]] Bytes orders() override {
    const InputTables none;
    return serialise(request_, earlier_plan_, earlier_tables_ != nullptr ? *earlier_tables_ : none, progress_);
  }

  void take_orders(ByteView orders, size_t shard) override {
    ArchiveReader reader(orders);
    reader(request_, earlier_plan_, received_tables_, progress_);
    earlier_tables_ = earlier_plan_ ? &received_tables_ : nullptr;
    is_shard_ = true;
    shard_ = shard;
    // A task that is run again may find the tables gone, or margins from a turn whose trees never reached the driver.
    if (request_ != Request::kTrees) forget_rows();
    if (table_ && progress_.turns < next_turn_) table_->store().forget_margins();
    is_binning_ = !table_ && request_ != Request::kDesign;
    if (is_binning_) start_binning();
  }

  [[nodiscard]] Bytes reply() override {
    Bytes bytes;
    if (is_binning_) finish_passes();
    if (request_ == Request::kDesign && shard_ == 0) bytes = serialise(progress_.design.value());
    if (request_ == Request::kTables) bytes = serialise(without_earlier_totals());
    tables_ = {};
    received_tables_ = {};
    tables_memory_ = {};
    if (request_ == Request::kTrees) {
      const bool has_turn = progress_.turns % shards_ == shard_;
      next_turn_ = progress_.turns + 1;
      Schedule schedule(context_, problem_, *table_, shard_, progress_, nullptr);
      context_.timed("learn", [&] { has_turn ? schedule.take_turn() : schedule.prepare_turn(); });
      if (has_turn) bytes = serialise(progress_);
    }
    // The worker may have other shards.
    if (table_ && shards_ > 1) table_->store().release_memory();
    return bytes;
  }

  void absorb(ByteView reply) override {
    const size_t shard = replies_++ % shards_;
    if (request_ == Request::kDesign && shard == 0) progress_.design = deserialise<Design>(reply);
    if (request_ == Request::kTables && shard == 0) {
      tables_memory_ = context_.budget().reserve(reply.size(), "the model");
      tables_ = deserialise<InputTables>(reply);
    }
    if (request_ == Request::kTables && shard > 0) {
      const Reservation memory = context_.budget().reserve(2 * reply.size(), "receiving the model");
      merge_tables(deserialise<InputTables>(reply), tables_);
    }
    if (request_ == Request::kTrees && !reply.empty()) progress_ = deserialise<Progress>(reply);
    if (shard + 1 == shards_) request_ = request_ == Request::kDesign ? Request::kTables : Request::kTrees;
  }

 private:
  /// Only the first shard designs the inputs.
  [[nodiscard]] bool is_idle() const { return is_shard_ && shard_ > 0; }

  [[nodiscard]] std::optional<InputPlan> earlier_plan() const {
    const bool resumes_older_checkpoint = !earlier_plan_ && progress_.earlier_rounds > 0;
    return resumes_older_checkpoint ? InputPlan::of_features(problem_.shape) : earlier_plan_;
  }

  void start_binning() {
    const EarlierModel earlier{&progress_.forest, progress_.earlier_rounds * problem_.target.outputs(),
                               earlier_tables_};
    table_.emplace(context_, problem_, progress_.design.value(), earlier, problem_.rows.training() / shards_);
  }

  /// Every shard starts from the earlier model's totals, and only the first one reports them.
  [[nodiscard]] const InputTables& without_earlier_totals() {
    if (shard_ == 0 || earlier_tables_ == nullptr) return tables_;
    for (size_t i = 0; i < earlier_tables_->rows.size(); ++i) tables_.rows[i] -= earlier_tables_->rows[i];
    for (size_t i = 0; i < earlier_tables_->totals.size(); ++i) tables_.totals[i] -= earlier_tables_->totals[i];
    return tables_;
  }

  Context& context_;
  const Problem& problem_;
  CurveRecorder* const curve_;
  const size_t shards_;
  Progress progress_;
  std::optional<InputPlan> earlier_plan_;
  const InputTables* earlier_tables_ = nullptr;

  std::optional<Designer> designer_;

  Reservation tables_memory_;
  InputTables tables_;
  std::optional<BinnedTable> table_;
  std::optional<Schedule> schedule_;

  // On a cluster.
  Request request_ = Request::kDesign;
  size_t replies_ = 0;
  bool is_shard_ = false;
  bool is_binning_ = false;
  size_t shard_ = 0;
  uint64_t next_turn_ = 0;
  InputTables received_tables_;
};

}  // namespace

std::unique_ptr<Trainer> make_trainer(const Workspace& workspace, const TrainSpec& spec) {
  return std::make_unique<TreeTrainer>(workspace, spec);
}

}  // namespace headrace::trees
