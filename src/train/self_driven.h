// Support for trainers that wrap a library which pulls its own rows, instead of asking for passes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "train/learner.h"

namespace headrace {

/// What learning from a whole table would take.
struct CostEstimate {
  double seconds = 0;
  double pass_seconds = 0;  ///< The time of one pass that learns or scores.
  double passes = 0;
  bool is_guessed = false;  ///< The sample did not show when training would stop.
  bool rereads = false;     ///< The learner reads rows again, so keeping blocks in memory helps.
  TrainerMemory memory;
  uint64_t row_bytes = 0;       ///< The part of `memory` that grows with the rows, which workers would share.
  uint64_t reserved_bytes = 0;  ///< All that the job must reserve while it learns.
  uint64_t resident_bytes = 0;
  uint64_t gpu_bytes = 0;
};

/// An estimate learns from its sample for about this long.
inline constexpr double kMaxEstimateSeconds = 3;

/// A cluster's workers, as a group that runs one task on each of them at the same time.
class Team {
 public:
  virtual ~Team() = default;
  /// The address by which workers reach this machine.
  [[nodiscard]] virtual std::string host() = 0;
  /// Runs the task. `make_orders` receives the number of workers. `take` receives the messages that they post, and then
  /// their results. Returns false if a worker was lost.
  [[nodiscard]] virtual bool run(const std::function<Bytes(size_t members)>& make_orders,
                                 const std::function<void(ByteView)>& take) = 0;
};

/// The part of a trainer that wraps a library which pulls its own rows. Its state may be saved in `after_round`.
class SelfDrivenTraining {
 public:
  virtual ~SelfDrivenTraining() = default;

  virtual void train(Dataset& dataset, const std::function<void()>& after_round) = 0;
  /// Trains on a cluster, from the driver. `after_round` is called after only some of the rounds.
  virtual void lead(Team& team, const std::function<void()>& after_round) = 0;
  /// Runs one worker's side of `lead`.
  [[nodiscard]] virtual Bytes work_in_team(ByteView orders, size_t rank, const std::function<Dataset&()>& open_rows,
                                           const std::function<void(Bytes)>& post) = 0;
  [[nodiscard]] virtual uint64_t rounds() const = 0;
  /// Estimates the cost of training on a table with `scale` times the rows of `sample`.
  [[nodiscard]] virtual CostEstimate estimate_cost(Dataset& sample, double scale) = 0;
};

}  // namespace headrace
