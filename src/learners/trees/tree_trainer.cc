#include "learners/trees/tree_trainer.h"
#include "base/text.h"
#include "learners/trees/boosting.h"
#include "learners/trees/trees_model.h"
#include "learners/trees/xgboost.h"
#include "train/self_driven.h"

namespace headrace {
namespace {

constexpr double kSecondsBetweenPosts = 1;
/// A large forest is posted less often, at about this many bytes a second.
constexpr double kPostedBytesPerSecond = 1 << 20;
constexpr int kMaxRestarts = 10;
/// XGBoost usually keeps this share of what it may keep for each row.
constexpr double kUsualRowShare = 0.95;

struct TeamOrders {
  std::string tracker;  ///< How to reach XGBoost's tracker.
  Boosting start;
  void fields(auto& archive) { archive(tracker, start); }
};

class TreeTrainer final : public Trainer, public SelfDrivenTraining {
 public:
  TreeTrainer(const Workspace& workspace, const TrainSpec& spec)
      : context_(workspace.context), files_(workspace.files), spec_(spec), options_(spec.problem.params) {
    const auto* start = dynamic_cast<const TreesModel*>(spec.start);
    progress_.forest = start != nullptr ? start->forest() : Forest{spec.problem.starting_margins()};
  }

  [[nodiscard]] std::optional<Pass> pass() const override { return std::nullopt; }
  void consume(const Features& /*window*/) override {}
  void finish_pass() override {}
  [[nodiscard]] bool repeats() const override { return false; }
  [[nodiscard]] TrainerState state() override { return TrainerState().value("boosting", progress_); }
  [[nodiscard]] SelfDrivenTraining* self_driven() override { return this; }
  [[nodiscard]] uint64_t rounds() const override { return progress_.rounds; }

  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) override {
    context_.profiler().raise("tree_rounds", static_cast<double>(progress_.rounds));
    Forest& forest = progress_.forest;
    forest.keep_rounds(progress_.best_rounds);
    const bool is_finite =
        std::ranges::all_of(forest.nodes, [](const TreeNode& node) { return std::isfinite(node.value); });
    if (progress_.best_rounds == 0 || !is_finite) throw diverged();
    return std::make_unique<TreesModel>(spec, std::move(forest));
  }

  void train(Dataset& dataset, const std::function<void()>& after_round) override {
    boost(context_, job_on(dataset), options_, progress_, after_round);
  }

  /// If a worker is lost, the rest go on from the last forest that was posted.
  void lead(Team& team, const std::function<void()>& after_round) override {
    const std::optional<uint32_t> planned_rounds = options_.rounds ? options_.rounds : spec_.problem.epochs;
    context_.begin("boosting", planned_rounds.value_or(1));
    const auto take = [&](ByteView bytes) {
      if (bytes.empty()) return;
      const uint64_t rounds_before = progress_.rounds;
      progress_ = deserialise<Boosting>(bytes);
      after_round();
      const uint64_t added = progress_.rounds - rounds_before;
      context_.advance(planned_rounds ? static_cast<double>(added) : 0, added * spec_.problem.rows.training());
    };
    for (int restarts = 0; restarts <= kMaxRestarts; ++restarts) {
      std::optional<xgboost::Tracker> tracker;
      const auto make_orders = [&](size_t members) {
        return serialise(TeamOrders{tracker.emplace(team.host(), members).address(), progress_});
      };
      if (team.run(make_orders, take)) return;
      context_.warn("worker_lost",
                    formatted("a worker was lost, so boosting goes on from round {} without it", progress_.rounds));
    }
    throw Error(ErrorKind::kResources, "worker_lost", formatted("boosting lost a worker {} times", kMaxRestarts + 1),
                "If they ran out of memory, pass a [--memory] that they have free. Then go on with [--resume]."_msg);
  }

  /// The first member posts its progress now and then, and returns the last.
  [[nodiscard]] Bytes work_in_team(ByteView orders, size_t rank, const std::function<Dataset&()>& open_rows,
                                   const std::function<void(Bytes)>& post) override {
    auto [tracker, start] = deserialise<TeamOrders>(orders);
    const xgboost::Communicator communicator(tracker, rank);  // First, so that the others learn of any failure here.
    progress_ = std::move(start);
    Stopwatch since_post;
    train(open_rows(), [&] {
      const double pause =
          std::max(kSecondsBetweenPosts, static_cast<double>(progress_.forest.bytes()) / kPostedBytesPerSecond);
      if (rank > 0 || since_post.seconds() < pause) return;
      post(serialise(progress_));
      since_post = {};
    });
    return rank == 0 ? serialise(progress_) : Bytes();
  }

  [[nodiscard]] CostEstimate estimate_cost(Dataset& sample, double scale) override {
    const Problem& problem = spec_.problem;
    const TreeOutline outline = outline_trees(job_on(sample), options_);
    const uint64_t rows = problem.rows.training();
    CostEstimate cost;
    cost.row_bytes = rows * outline.row_bytes;
    cost.memory = {.parameters = 8 * kMiB, .gradients = cost.row_bytes, .optimiser = outline.fixed_bytes - 8 * kMiB};
    cost.gpu_bytes = 256 * kMiB + rows * (outline.row_bytes + 4 * problem.shape.row_words());

    const Stopwatch watch;
    const bool is_finished = train_for_a_moment(sample);
    const auto done = static_cast<double>(progress_.rounds);
    cost.is_guessed = outline.rounds == 0 && !is_finished;
    cost.passes = outline.rounds;
    // More rows support more rounds.
    if (outline.rounds == 0)
      cost.passes = is_finished ? done * std::pow(scale, 0.25) : std::max(1.5 * done, 40 / outline.rate);
    const double learning = context_.profiler().stages(context_.seconds())["learn"].seconds;
    cost.pass_seconds = learning / done * scale * std::min(cost.passes / 10, 20.0);
    cost.seconds = (watch.seconds() - learning + learning / done * cost.passes) * scale;
    const uint64_t more_rows = rows - std::min(rows, sample.totals().rows.training());
    cost.resident_bytes =
        context_.peak_bytes() + std::llround(kUsualRowShare * static_cast<double>(more_rows * outline.row_bytes));
    return cost;
  }

 private:
  [[nodiscard]] TreeJob job_on(Dataset& dataset) const {
    return {dataset, *spec_.transforms, spec_.labels, spec_.problem, *files_, spec_.curve};
  }

  /// Returns whether boosting came to its end in that time.
  bool train_for_a_moment(Dataset& sample) {
    struct OutOfTime : std::exception {};
    const Stopwatch watch;
    try {
      train(sample, [&] {
        if (watch.seconds() > kMaxEstimateSeconds && progress_.rounds >= 3) throw OutOfTime();
      });
    } catch (const OutOfTime&) {
      return false;
    }
    return true;
  }

  Context& context_;
  FileStore* const files_;
  const TrainSpec& spec_;
  const TreeOptions options_;
  Boosting progress_;
};

}  // namespace

std::unique_ptr<Trainer> make_tree_trainer(const Workspace& workspace, const TrainSpec& spec) {
  return std::make_unique<TreeTrainer>(workspace, spec);
}

}  // namespace headrace
