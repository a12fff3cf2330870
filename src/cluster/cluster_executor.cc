#include "cluster/cluster_executor.h"

#include <numeric>

#include "base/text.h"
#include "cluster/replica_round.h"

namespace headrace {

void ClusterExecutor::run_aggregate(const AggregateCall& call) {
  context_.begin(call.name, 1);
  shards_.aggregate(call.name, call.encode_question(), call.take_answer, 1, 0);
}

uint64_t ClusterExecutor::plan_replicas(const Learner& learner) {
  if (learner.capabilities.sums_over_all_rows) shards_.ignore_labels();
  shards_.limit_shards(learner.min_shard_rows > 0 ? dataset_.totals().rows.training() / learner.min_shard_rows
                                                  : SIZE_MAX);
  shards_.workers().note_learning_shards(shards_.shards());
  return shards_.shards();
}

FinishedTrainers ClusterExecutor::train(const TrainSpec& spec, const CheckpointPlan& checkpoints) {
  context_.budget().expect_more((1 + ReplicaRound::kMessagesHeld) * spec.trainer_bytes());
  const Params& params = spec.problem.params;
  if (params.has("precision") && params.text("precision") == "bf16") shards_.workers().expect_bf16();
  FinishedTrainers result;
  Trainer& trainer = *result.trainers.emplace_back(spec.make_trainer({context_}));
  if (RoundTraining* training = trainer.round_training()) {
    const auto begin = [&] { context_.begin("training", 1); };
    result.passes = run_rounds(context_, trainer, checkpoints, begin, [&] {
      shards_.learn({.work = ShardOrders::kName,
                     .order = Round::Order::kEach,
                     .shared = serialise(ShardOrders{spec.encode(), training->orders()}),
                     .take = [&](ByteView reply) { training->absorb(reply); }},
                    0, 0);
    });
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
    shards_.learn({.work = ReplicaRound::kName, .shared = round.encode(), .take = take}, bounds[r] - bounds[r - 1],
                  rows);
    step(r, [&] {
      const InStage stage("reduce");
      replication.absorb(merged, rows);
    });
  }
}

}  // namespace headrace
