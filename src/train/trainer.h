// The interface through which passes over the rows drive a learning algorithm.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/model.h"
#include "scan/scan.h"
#include "train/contribution.h"
#include "train/trainer_state.h"

namespace headrace {

class DeviceState;
class RoundTraining;

inline Error diverged() {
  return {ErrorKind::kData, "diverged", "training diverged, so no model was saved",
          "Look for extreme weights or labels, or pass a smaller [--param rate]."_msg};
}

/// Throws `diverged()` unless every weight is finite.
inline void check_finite(std::span<const float> weights) {
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) throw diverged();
}

/// The part of a trainer that lets it run on a cluster.
///
/// A pass is cut into rounds. In each round, a new trainer for every shard is given the driver's `replica_state`, is
/// started, consumes its rows, and returns a contribution. The driver's trainer consumes no rows, and absorbs the
/// merged contributions instead.
class Replication {
 public:
  virtual ~Replication() = default;

  /// Returns the shares of the current pass at which replicas merge, for a pass over `rows` rows. The last share is 1.
  [[nodiscard]] virtual std::vector<double> merge_points(uint64_t /*rows*/) const { return {1}; }
  /// The parts of the state that a replica needs.
  [[nodiscard]] virtual TrainerState replica_state() = 0;
  virtual void start_replica(const Replica& /*replica*/) {}
  /// Returns what this replica has learned in the round. `start` is the state that it was given.
  [[nodiscard]] virtual Contribution contribution(const Replica& replica, const Parts& start) = 0;
  virtual void absorb(const Contribution& sum, uint64_t rows) = 0;
};

/// Returns the merge points of `count` rounds of the same length.
inline std::vector<double> even_merge_points(uint64_t count) {
  std::vector<double> ends;
  for (uint64_t r = 1; r <= count; ++r) ends.push_back(static_cast<double>(r) / static_cast<double>(count));
  return ends;
}

/// Learns one model, as a state machine that asks for passes over the training rows.
///
/// It sees each pass as windows whose size and order follow from the data and the seed alone.  It may end a pass
/// early, and may have state that grows.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// Returns the pass that the trainer needs now, or nothing once training is over.
  [[nodiscard]] virtual std::optional<Pass> pass() const = 0;
  virtual void consume(const Features& window) = 0;
  /// Once this is false, the rest of the current pass is skipped.
  [[nodiscard]] virtual bool wants_more_rows() const { return true; }
  virtual void finish_pass() = 0;
  /// Whether it may ask for more than one pass, and so has a use for blocks in memory.
  [[nodiscard]] virtual bool repeats() const = 0;

  [[nodiscard]] virtual TrainerState state() = 0;
  /// Makes the model, once training is over. Throws if it diverged.
  [[nodiscard]] virtual std::unique_ptr<Model> model(const ModelSpec& spec) = 0;

  /// Whether its next pass is the first to learn from the validation rows. `model` must then work, and leave training
  /// as it is.
  [[nodiscard]] virtual bool is_about_to_learn_validation_rows() const { return false; }
  /// Returns validation rows that were scored before they were learned from, or none. See `Problem::measured_rows`.
  [[nodiscard]] virtual MeasuredRows measured_rows() const { return {}; }

  /// Returns the lowest mean loss that the validation rows have had, or NaN if it is not known.
  [[nodiscard]] virtual double validation_loss() const { return NAN; }

  // The optional parts.

  /// Returns null if the trainer cannot run on a cluster.
  [[nodiscard]] virtual Replication* replication() { return nullptr; }
  /// Returns null unless the current pass runs on a GPU. On a GPU, the windows are in device memory, and `copy_to_host`
  /// must come between `consume` and any call that reads or changes the state.
  [[nodiscard]] virtual DeviceState* device_state() { return nullptr; }
  /// Returns null unless the trainer keeps its rows. It then runs on a cluster through this part, not `replication`.
  [[nodiscard]] virtual RoundTraining* round_training() { return nullptr; }

  void copy_to_host();
  /// Returns `wanted`, set to deliver its windows to this trainer's GPU if it uses one.
  [[nodiscard]] Pass placed(Pass wanted);
};

}  // namespace headrace
