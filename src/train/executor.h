// The interface that hides whether passes over a dataset run on this machine or on a cluster.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "train/checkpoint.h"
#include "train/learner.h"

namespace headrace {

/// A computation over a dataset's rows, whose results for separate shards can be merged. Both the aggregate and its
/// `State` must have `fields`, so that they can be sent.
template <class A>
concept Aggregate = requires(const A& question, Context& context, Dataset& dataset, typename A::State& state) {
  { A::kName } -> std::convertible_to<const char*>;
  { question.run(context, dataset) } -> std::same_as<typename A::State>;
  state.merge(state);
};

/// The state of an aggregate that only adds.
struct Sums {
  std::vector<double> values;

  void merge(const Sums& other) { std::ranges::transform(values, other.values, values.begin(), std::plus()); }
  void fields(auto& archive) { archive(values); }
};

/// Trainers that have finished, and the number of passes or rounds that this took.
struct FinishedTrainers {
  std::vector<std::unique_ptr<Trainer>> trainers;
  uint64_t passes = 0;
};

/// Holds a dataset, and runs aggregates and trainers over its rows: on this machine's threads, or on a cluster.
class Executor {
 public:
  virtual ~Executor() = default;

  [[nodiscard]] virtual Context& context() = 0;
  /// The dataset's summary and totals are always available. Reach its rows only through the calls below.
  [[nodiscard]] virtual Dataset& dataset() = 0;
  /// Whether one process sees every row, so that they can be sorted. Otherwise order statistics come from aggregates.
  [[nodiscard]] virtual bool can_sort_rows() const = 0;

  /// Runs an aggregate over all rows. List each new one in job/cluster/cluster_session.cc, so that workers can run it.
  template <Aggregate A>
  [[nodiscard]] typename A::State aggregate(const A& question) {
    typename A::State state;
    run_aggregate({.name = A::kName,
                   .answer_here = [&] { state = question.run(context(), dataset()); },
                   .encode_question = [&] { return serialise(question); },
                   .take_answer = [&](ByteView bytes) { state = deserialise<typename A::State>(bytes); }});
    return state;
  }

  /// Divides the rows among a learner's replicas. Returns the number of replicas, which is 0 on one machine.
  [[nodiscard]] virtual uint64_t plan_replicas(const Learner& learner) = 0;
  /// Returns `Problem::workers_share_bf16`.
  [[nodiscard]] virtual std::optional<bool> workers_share_bf16() const { return std::nullopt; }
  /// Chooses the device for these specs, and calls `learn`. If an automatically chosen GPU fails, `learn` is called
  /// again for the CPU.
  virtual void with_device(std::span<const TrainSpec> /*specs*/, const std::function<void()>& learn) { learn(); }
  /// Runs one trainer to its end.
  [[nodiscard]] virtual FinishedTrainers train(const TrainSpec& spec, const CheckpointPlan& checkpoints) = 0;
  /// Runs the trainers of the first few specs, and at least one, sharing their passes where that is possible.
  [[nodiscard]] virtual FinishedTrainers train_together(std::span<const TrainSpec> specs) {
    return train(specs[0], {});
  }

 protected:
  /// An aggregate whose types have been erased.
  struct AggregateCall {
    const char* name;
    std::function<void()> answer_here;
    std::function<Bytes()> encode_question;
    std::function<void(ByteView)> take_answer;
  };

  virtual void run_aggregate(const AggregateCall& call) = 0;
};

}  // namespace headrace
