#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <string_view>

#include "runtime/context.h"

namespace headrace {

/// What each worker keeps from one parallel loop to the next. The first worker's state is reserved for good. The others
/// are made when a loop has work for them, and are dropped between loops when the budget needs their room.
template <class State>
class WorkerStates {
 public:
  WorkerStates(Context& context, uint64_t bytes_each, std::string_view purpose, std::function<State()> make)
      : context_(context),
        bytes_each_(bytes_each),
        make_(std::move(make)),
        reclaimer_(context.budget(), MemoryBudget::Reclaimer::Kind::kWorkerState, [this] { drop_helpers(); }) {
    memory_.push_back(context.budget().reserve(bytes_each, purpose));
    states_.push_back(make_());
  }

  /// Returns on how many workers a loop over `tasks` may run. Each of them has a state.
  unsigned prepare(size_t tasks) {
    tasks = std::clamp<size_t>(tasks, 1, context_.pool().size());
    while (states_.size() < tasks) {
      // As much as the helpers hold already is left for other stages' helpers.
      std::optional<Reservation> memory =
          context_.budget().try_reserve(bytes_each_, (states_.size() - 1) * bytes_each_, MemoryBudget::kHelpers);
      if (!memory || context_.pool().start_workers(states_.size() + 1) <= states_.size()) break;
      memory_.push_back(std::move(*memory));
      states_.push_back(make_());
    }
    return static_cast<unsigned>(std::min(states_.size(), tasks));
  }

  /// Calls `body(index, state)` for each index below `count`, as ThreadPool::for_each does.
  void for_each(size_t count, const auto& body) {
    context_.pool().for_each(count, prepare(count),
                             [&](size_t index, unsigned worker) { body(index, states_[worker]); });
  }

  [[nodiscard]] State& operator[](unsigned worker) { return states_[worker]; }
  [[nodiscard]] auto begin() { return states_.begin(); }
  [[nodiscard]] auto end() { return states_.end(); }

 private:
  void drop_helpers() {
    for (; states_.size() > 1; memory_.pop_back()) states_.pop_back();
  }

  Context& context_;
  const uint64_t bytes_each_;
  const std::function<State()> make_;
  std::deque<Reservation> memory_;
  std::deque<State> states_;
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace
