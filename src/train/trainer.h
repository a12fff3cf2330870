#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scan/scan.h"
#include "train/contribution.h"
#include "train/learned.h"
#include "train/learning_curve.h"

namespace headrace {

class DeviceState;

using StateRegions = std::vector<std::span<std::byte>>;

/// What every learner is given.
struct Problem {
  FeatureShape shape;
  Target target;  ///< Its shares are those of the rows as they are weighed and sampled for learning.
  RowCounts rows;
  std::optional<uint32_t> epochs;
  uint64_t seed = 0;
  const Learned* start = nullptr;  ///< An earlier model of the same shape, to go on from.
  uint64_t earlier_rows = 0;       ///< That it has seen, if that is known.
  bool is_update = false;          ///< A replica has this without `start`.
  uint64_t replicas = 0;           ///< On a cluster.
  CurveRecorder* curve = nullptr;  ///< Gets log loss, half the squared error, or squared distance.

  /// For each output, the margin of the best constant.
  [[nodiscard]] std::vector<float> prior_margins() const {
    std::vector<float> margins(target.outputs());
    for (size_t k = 0; k < margins.size() && !target.shares.empty(); ++k) {
      margins[k] = static_cast<float>(std::log(target.task == Task::kBinary
                                                   ? target.shares[1] / target.shares[0]
                                                   : target.shares[k] * static_cast<double>(margins.size())));
    }
    return margins;
  }
};

/// What a learner holds in memory, in bytes.
struct TrainerMemory {
  uint64_t parameters = 0;  ///< With the copy that is kept of the best, or handed over.
  uint64_t gradients = 0;
  uint64_t optimiser = 0;
  uint64_t activations = 0;

  [[nodiscard]] uint64_t total() const { return parameters + gradients + optimiser + activations; }
};

inline Error diverged() {
  return {ErrorKind::kData, "diverged", "training diverged, so no model was saved",
          "Look for extreme weights or labels, or pass a smaller --param rate."};
}

/// A learner, as a state machine that asks for passes over the training rows.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// The pass that is wanted now, or nothing once training is over.
  [[nodiscard]] virtual std::optional<Pass> pass() const = 0;
  virtual void consume(const Features& window) = 0;
  virtual void finish_pass() = 0;
  /// Whether it may ask for more than one pass.
  [[nodiscard]] virtual bool repeats() const = 0;
  /// Once training is over. Throws if it diverged.
  [[nodiscard]] virtual Learned learned() const = 0;

  /// All the memory that training changes, the weights first. Between calls, copying it out makes a checkpoint, and
  /// copying it into a new trainer of the same job resumes from there.
  [[nodiscard]] virtual StateRegions state() = 0;

  /// Null unless the current pass is learned on a GPU. If it is, rows must be there, and `copy_to_host` must come
  /// between `consume` and any call that reads or changes the state.
  [[nodiscard]] virtual DeviceState* device_state() { return nullptr; }
  void copy_to_host();
  /// `wanted`, with its rows where this takes them.
  [[nodiscard]] Pass placed(Pass wanted) {
    wanted.is_on_gpu = device_state() != nullptr;
    return wanted;
  }

  // On a cluster, a pass is cut into rounds. In each, a new trainer for every shard is given `replica_state`, is
  // started, consumes its rows, and contributes. This one absorbs the sum of that in the place of consuming.

  /// The shares of the current pass, of that many rows, at which rounds end. The last is 1.
  [[nodiscard]] virtual std::vector<double> merge_points(uint64_t /*rows*/) const { return {1}; }
  /// The part of `state` that a replica needs.
  [[nodiscard]] virtual StateRegions replica_state() = 0;
  virtual void start_replica(const Replica& /*replica*/) {}
  /// `start` is the `replica_state` that it was given.
  [[nodiscard]] virtual Contribution contribution(const Replica& replica, std::span<const ByteView> start) = 0;
  virtual void absorb(const Contribution& sum, uint64_t rows) = 0;
};

/// `count` rounds of the same length.
inline std::vector<double> even_rounds(uint64_t count) {
  std::vector<double> ends;
  for (uint64_t r = 1; r <= count; ++r) ends.push_back(static_cast<double>(r) / static_cast<double>(count));
  return ends;
}

template <class T>
  requires std::is_trivially_copyable_v<T>
std::span<std::byte> region(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

template <class T>
std::span<std::byte> region(std::vector<T>& values) {
  return std::as_writable_bytes(std::span(values));
}

template <class T>
std::span<std::byte> region(Pages<T>& values) {
  return std::as_writable_bytes(values.span());
}

}  // namespace headrace
