#pragma once

#include "scan/dataset.h"

namespace headrace {

/// A question about a dataset's rows whose answers for parts of it merge. It and its `State` have `fields`.
template <class F>
concept Aggregate = requires(const F& question, Context& context, Dataset& dataset, typename F::State& state) {
  { F::kName } -> std::convertible_to<const char*>;
  { question.run(context, dataset) } -> std::same_as<typename F::State>;
  state.merge(state);
};

/// Answers it here or, for a dataset on a cluster, on each shard. The workers' side is in engine/cluster_session.cc.
template <Aggregate F>
[[nodiscard]] typename F::State fold(Context& context, Dataset& dataset, const F& question) {
  if (dataset.spread() == nullptr) return question.run(context, dataset);
  typename F::State state;
  context.begin(F::kName, 1);
  dataset.spread()->fold(
      F::kName, serialise(question), [&](ByteView bytes) { state = deserialise<typename F::State>(bytes); }, 1, 0);
  return state;
}

/// The state of a fold that only adds.
struct Sums {
  std::vector<double> values;

  void merge(const Sums& other) { std::ranges::transform(values, other.values, values.begin(), std::plus()); }
  void fields(auto& archive) { archive(values); }
};

}  // namespace headrace
