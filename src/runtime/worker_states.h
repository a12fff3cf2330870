#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <string_view>

#include "runtime/context.h"

namespace headrace {

/// Holds one State for each worker, which lasts from one parallel loop to the next. The first worker's state is
/// permanent. The other states are made when a loop has work for them, and are dropped between loops if the budget
/// needs the memory.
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

  /// Makes the states for a loop over `tasks`, and returns the number of workers that the loop may use.
  unsigned prepare(size_t tasks) {
    tasks = std::clamp<size_t>(tasks, 1, context_.pool().size());
    while (states_.size() < tasks) {
      // Leave as much memory free as these helpers hold already, so that the helpers of other stages get some too.
      std::optional<Reservation> memory =
          context_.budget().try_reserve(bytes_each_, (states_.size() - 1) * bytes_each_, MemoryBudget::kHelpers);
      if (!memory) break;
      const unsigned workers = context_.pool().start_workers(states_.size() + 1);
      if (workers <= states_.size()) break;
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
    while (states_.size() > 1) {
      states_.pop_back();
      memory_.pop_back();
    }
  }

  Context& context_;
  const uint64_t bytes_each_;
  const std::function<State()> make_;
  std::deque<Reservation> memory_;
  std::deque<State> states_;
  const MemoryBudget::Reclaimer reclaimer_;
};

}  // namespace headrace
