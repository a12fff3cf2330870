#include "cluster/cluster_executor.h"

#include <numeric>

#include "base/text.h"
#include "cluster/replica_round.h"

namespace headrace {
namespace {

/// The Team of the workers that hold shards. Each member works on all of its own shards.
class WorkerTeam final : public Team {
 public:
  WorkerTeam(DistributedDataset& shards, const Table& table, const TrainSpec& spec)
      : shards_(shards), table_(table), spec_(spec) {}

  [[nodiscard]] std::string host() override { return shards_.workers().cluster().host(); }

  [[nodiscard]] bool run(const std::function<Bytes(size_t)>& make_orders,
                         const std::function<void(ByteView)>& take) override {
    Round round{.work = TeamRound::kName, .order = Round::Order::kTogether, .take = take, .on_post = take};
    for (const auto& [worker, task] : shards_.by_worker()) round.tasks.push_back(task.on(table_, worker));
    round.shared = serialise(TeamRound{spec_.encode(), make_orders(round.tasks.size())});
    return shards_.run(std::move(round), 0, 0);
  }

 private:
  DistributedDataset& shards_;
  const Table& table_;
  const TrainSpec& spec_;
};

}  // namespace

void ClusterExecutor::run_aggregate(const AggregateCall& call) {
  context_.begin(call.name, 1);
  shards_.aggregate(call.name, call.encode_question(), call.take_answer, 1, 0);
}

uint64_t ClusterExecutor::plan_replicas(const Learner& learner) {
  if (learner.capabilities.sums_over_all_rows) shards_.ignore_labels();
  if (shards_.is_narrowed()) {
    context_.warn("few_shards",
                  formatted("the labels are so unevenly spread over the files that only {} can learn at once. To use "
                            "more workers, write the rows in a mixed order, or as smaller files.",
                            plural(shards_.shards(), "shard")));
  }
  return shards_.shards();
}

FinishedTrainers ClusterExecutor::train(const TrainSpec& spec, const CheckpointPlan& checkpoints) {
  context_.budget().expect_more((1 + ReplicaRound::kMessagesHeld) * spec.trainer_bytes());
  FinishedTrainers result;
  Trainer& trainer = *result.trainers.emplace_back(spec.make_trainer({context_}));
  if (SelfDrivenTraining* training = trainer.self_driven()) {
    WorkerTeam team(shards_, dataset_.table(), spec);
    result.passes = run_rounds(context_, trainer, checkpoints,
                               [&](const std::function<void()>& after_round) { training->lead(team, after_round); });
    return result;
  }
  Replication* replication = trainer.replication();
  if (replication == nullptr) {
    throw Error(ErrorKind::kUsage, "not_on_cluster",
                formatted("[--model {}] does not run on a cluster"_msg, spec.learner->name()),
                "Leave out [--scheduler]."_msg);
  }
  const Reservation memory = context_.budget().reserve(
      ReplicaRound::kMessagesHeld * replication->replica_state().save().bytes(), "sending the model");
  result.passes =
      run_passes(context_, trainer, checkpoints, [&](const Pass& pass, uint64_t rounds_done, const StepRunner& step) {
        run_pass(spec, *replication, pass, rounds_done, step);
      });
  return result;
}

void ClusterExecutor::run_pass(const TrainSpec& spec, Replication& replication, const Pass& pass, uint64_t rounds_done,
                               const StepRunner& step) {
  std::vector<uint64_t> shard_rows;
  for (size_t s = 0; s < shards_.shards(); ++s)
    shard_rows.push_back(Scan::rows_in(pass, spec.problem.holds_out_validation, shards_.rows_of(s)));
  const uint64_t total = std::accumulate(shard_rows.begin(), shard_rows.end(), uint64_t{0});
  // Round r goes from bounds[r - 1] to bounds[r], as shares of the pass.
  std::vector<double> bounds = shard_rows.size() > 1 ? replication.merge_points(total) : std::vector{1.0};
  bounds.insert(bounds.begin(), 0);
  context_.begin(pass.name, 1);
  context_.advance(bounds.at(rounds_done), 0);
  for (size_t r = rounds_done + 1; r < bounds.size(); ++r) {
    ReplicaRound round{.spec = spec.encode(), .pass = pass, .state = replication.replica_state().save()};
    for (const uint64_t count : shard_rows) {
      const auto row_at = [&](double share) { return static_cast<uint64_t>(share * static_cast<double>(count)); };
      round.rows.push_back({row_at(bounds[r - 1]), row_at(bounds[r])});
    }
    const uint64_t rows = round.total_rows();
    if (rows == 0) continue;
    Contribution merged;
    const auto take = [&](ByteView bytes) { merged = Contribution::decode(bytes); };
    shards_.aggregate(ReplicaRound::kName, round.encode(), take, bounds[r] - bounds[r - 1], rows);
    step(r, [&] {
      const InStage stage("reduce");
      replication.absorb(merged, rows);
    });
  }
}

}  // namespace headrace
