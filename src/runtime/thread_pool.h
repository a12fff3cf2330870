#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/lane.h"

namespace headrace {

/// Runs loops on several threads, with a hand-over cheap enough for loops of some tens of microseconds.
class ThreadPool {
 public:
  using Body = std::function<void(size_t index, unsigned worker)>;

  /// `size` counts the calling thread, which is worker 0. With `lanes`, one for each worker, the others book their
  /// time to what the caller is doing.
  explicit ThreadPool(unsigned size, std::deque<Lane>* lanes = nullptr);
  ~ThreadPool();

  [[nodiscard]] unsigned size() const { return static_cast<unsigned>(threads_.size()) + 1; }

  /// Calls `body` for each index below `count`, started in rising order, on workers numbered below `workers`.
  /// If calls throw, the rest are skipped and the exception of the lowest index is rethrown. Not re-entrant.
  void for_each(size_t count, unsigned workers, const Body& body);

 private:
  void serve(unsigned worker);
  void drain(unsigned worker);

  /// The worker limit in the high half and the unclaimed count in the low half, so that one exchange claims an index.
  alignas(64) std::atomic<uint64_t> tickets_ = 0;
  std::atomic<uint32_t> generation_ = 0;
  std::atomic<uint32_t> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> failed_index_ = 0;
  const Body* body_ = nullptr;
  Lane::Activity activity_;
  size_t count_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace headrace
