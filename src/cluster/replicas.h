// A trainer's passes on a cluster: each shard has a replica of it, and the driver's own absorbs what they find.
#pragma once

#include "train/run_trainer.h"

namespace headrace {

struct ReplicaPlan {
  Bytes lesson;  ///< What a worker makes its trainer and its scan from.
  bool spares_validation = false;
};

/// As `run_trainer`. A checkpoint counts rounds where that counts windows.
uint64_t run_replicas(Context& context, DistributedDataset& spread, Trainer& trainer, const ReplicaPlan& plan,
                      const CheckpointPlan& checkpoints);

/// The shared input of one round.
struct ReplicaRound {
  static constexpr const char* kName = "learn";
  /// Each is about as large as the trainer's state. They are in the engine, in transit, or waiting to be merged.
  static constexpr uint64_t kMessagesHeld = 5;

  ReplicaPlan plan;
  Pass pass;
  std::vector<std::pair<uint64_t, uint64_t>> rows;  ///< For each shard: where in its order to start, and to end.
  std::vector<ByteView> state;                      ///< The trainer's `replica_state`. They are views of the message.

  [[nodiscard]] Bytes encode() const;
  [[nodiscard]] static ReplicaRound decode(ByteView bytes);

  /// The worker's side. `trainer` is new.
  [[nodiscard]] Contribution run(Context& context, Scan& scan, Trainer& trainer, size_t shard) const;
};

}  // namespace headrace
