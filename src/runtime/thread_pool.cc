#include "runtime/thread_pool.h"

#include <chrono>
#include <optional>
#include <utility>

namespace headrace {
namespace {

/// Waits until `value` is no longer `old`. Waking a sleeping core takes longer than most waits, so it spins first.
void await_change(const std::atomic<uint32_t>& value, uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  do {
    for (int spin = 0; spin < 64; ++spin) {
      if (value.load(std::memory_order_acquire) != old) return;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  value.wait(old);
}

}  // namespace

ThreadPool::ThreadPool(unsigned size, std::deque<Lane>* lanes) {
  for (unsigned worker = 1; worker < size; ++worker) {
    threads_.emplace_back([this, worker, lanes] {
      Lane::current() = lanes != nullptr ? &lanes->at(worker) : nullptr;
      serve(worker);
    });
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
}

void ThreadPool::for_each(size_t count, unsigned workers, const Body& body) {
  if (count <= 1 || workers <= 1 || threads_.empty()) {
    for (size_t index = 0; index < count; ++index) body(index, 0);
    return;
  }
  body_ = &body;
  activity_ = Lane::current() != nullptr ? Lane::current()->activity() : Lane::Activity();
  count_ = count;
  failed_index_ = count;
  unfinished_ = static_cast<uint32_t>(count);
  tickets_ = uint64_t{workers} << 32 | count;
  ++generation_;
  generation_.notify_all();
  drain(0);
  if (unfinished_ != 0) {
    const InStage waiting(InStage::Kind::kIdling);
    for (uint32_t left = unfinished_; left != 0; left = unfinished_) await_change(unfinished_, left);
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(unsigned worker) {
  while (true) {
    const uint32_t generation = generation_;
    if (stopping_) return;
    drain(worker);
    await_change(generation_, generation);
  }
}

void ThreadPool::drain(unsigned worker) {
  Lane::Activity joined;
  std::optional<InStage> helping;
  uint64_t tickets = tickets_;
  while (static_cast<uint32_t>(tickets) > 0 && worker < (tickets >> 32)) {
    if (!tickets_.compare_exchange_weak(tickets, tickets - 1)) continue;
    const size_t index = count_ - static_cast<uint32_t>(tickets);
    // The next loop may have begun since the last index.
    if (worker > 0 && (!helping || joined != activity_)) helping.emplace(joined = activity_);
    try {
      if (index < failed_index_) (*body_)(index, worker);
    } catch (...) {
      const std::scoped_lock lock(failure_mutex_);
      if (index < failed_index_) {
        failed_index_ = index;
        failure_ = std::current_exception();
      }
    }
    if (--unfinished_ == 0) unfinished_.notify_all();
    tickets = tickets_;
  }
}

}  // namespace headrace
