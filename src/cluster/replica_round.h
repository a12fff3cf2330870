// What a cluster's workers are sent in order to learn.
#pragma once

#include "train/learner.h"

namespace headrace {

/// One round of a trainer's pass. Each shard has a replica of the trainer, and the driver's own absorbs what they find.
struct ReplicaRound {
  static constexpr const char* kName = "learn";
  /// Each message is about as large as the trainer's state. They are in the engine, in transit, or waiting to be
  /// merged.
  static constexpr uint64_t kMessagesHeld = 5;

  /// Where in its order a shard starts, and where it ends.
  struct RowRange {
    uint64_t first = 0;
    uint64_t end = 0;
    void fields(auto& archive) { archive(first, end); }
  };

  Bytes spec;  ///< An encoded TrainSpec.
  Pass pass;
  std::vector<RowRange> rows;  ///< By shard.
  Parts state;                 ///< The trainer's `replica_state`, as views of the trainer or of the message.

  [[nodiscard]] uint64_t total_rows() const;
  [[nodiscard]] Bytes encode() const;
  [[nodiscard]] static ReplicaRound decode(ByteView bytes);

  /// The worker's side.
  [[nodiscard]] Contribution run(const Workspace& workspace, const TrainSpec& train_spec, Dataset& dataset,
                                 size_t shard) const;
};

/// The shared input of the tasks of a Team.
struct TeamRound {
  static constexpr const char* kName = "team";

  Bytes spec;  ///< An encoded TrainSpec.
  Bytes orders;

  void fields(auto& archive) { archive(spec, orders); }
};

}  // namespace headrace
