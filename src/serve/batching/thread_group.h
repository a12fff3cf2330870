// A group of threads that grows on demand, as far as memory allows.
#pragma once

#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/memory_budget.h"

namespace headrace {

/// Reserves memory that only makes work faster, or returns nothing if it cannot be spared.
using SpareMemory = std::function<std::optional<Reservation>(uint64_t bytes)>;

/// Threads that start one by one, as work turns up for them, and are joined when this is destroyed.
class ThreadGroup {
 public:
  ThreadGroup(unsigned max_threads, SpareMemory spare) : max_threads_(max_threads), spare_(std::move(spare)) {}

  /// Returns the number of threads. The first is counted even before it starts.
  [[nodiscard]] size_t size() const { return 1 + others_.size(); }

  /// Starts the thread that the work cannot do without, whose memory is part of the budget's baseline. Throws an Error
  /// if the system refuses.
  void start_first(const std::function<void()>& body);
  /// Starts one more thread, unless the group is full, memory is short or the system refuses. `make_body` is called
  /// only if there is room. Once it has thrown or the system has refused, the group counts as full.
  bool try_start(const std::function<std::function<void()>()>& make_body);

 private:
  size_t max_threads_;
  const SpareMemory spare_;
  std::vector<Reservation> stacks_;
  std::vector<std::jthread> others_;
  std::jthread first_;  ///< Destroyed before `others_`, since this thread may still be starting them.
};

}  // namespace headrace
