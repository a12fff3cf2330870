#pragma once

#include "cluster/distributed_dataset.h"
#include "train/executor.h"
#include "train/run_trainer.h"

namespace headrace {

/// Runs aggregates and trainers on a cluster's workers, with one task for each shard, and merges the results.
class ClusterExecutor final : public Executor {
 public:
  ClusterExecutor(Context& context, Store& store, Workers& workers, const Table& table, SplitRule rule)
      : context_(context),
        shards_(context, workers, table),
        dataset_(context, store, table, std::move(rule), shards_) {}

  [[nodiscard]] Context& context() override { return context_; }
  [[nodiscard]] Dataset& dataset() override { return dataset_; }
  [[nodiscard]] bool can_sort_rows() const override { return false; }
  [[nodiscard]] DistributedDataset& shards() { return shards_; }

  [[nodiscard]] uint64_t plan_replicas(const Learner& learner) override;
  [[nodiscard]] std::optional<bool> workers_share_bf16() const override { return shards_.workers().share_bf16(); }
  /// On a cluster, a checkpoint counts finished rounds instead of windows.
  [[nodiscard]] FinishedTrainers train(const TrainSpec& spec, const CheckpointPlan& checkpoints) override;

 private:
  void run_aggregate(const AggregateCall& call) override;
  void run_pass(const TrainSpec& spec, Replication& replication, const Pass& pass, uint64_t rounds_done,
                const StepRunner& step);

  Context& context_;
  DistributedDataset shards_;
  Dataset dataset_;
};

}  // namespace headrace
