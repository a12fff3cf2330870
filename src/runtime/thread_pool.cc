#include "runtime/thread_pool.h"
#include "base/text.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <ranges>
#include <system_error>
#include <utility>

#include "runtime/os/process.h"

namespace headrace {
namespace {

/// The cost of a thread: its stack, its share of the allocator, and the small buffers of loops that reserve nothing.
constexpr uint64_t kThreadBytes = 512 * kKiB;
/// The threads themselves may take at most the budget divided by this.
constexpr uint64_t kThreadBudgetDivisor = 8;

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

ThreadPool::ThreadPool(unsigned size, MemoryBudget& budget, std::deque<ThreadTimeline>* timelines, Projector* projector)
    : size_(size),
      budget_(budget),
      timelines_(timelines),
      projector_(projector),
      max_helpers_(std::min<uint64_t>(size - 1, budget.limit() / kThreadBudgetDivisor / kThreadBytes)),
      reclaimer_(budget, MemoryBudget::Reclaimer::Kind::kThreads, [this] { stop_helpers(); }) {}

unsigned ThreadPool::start_workers(size_t wanted) {
  while (helpers_.size() + 1 < wanted) {
    if (!start_helper()) return static_cast<unsigned>(helpers_.size() + 1);
  }
  return static_cast<unsigned>(std::max<size_t>(wanted, 1));
}

bool ThreadPool::start_helper() {
  if (helpers_.size() == max_helpers_) return false;
  std::optional<Reservation> memory = budget_.try_reserve(kThreadBytes, 0, MemoryBudget::kHelpers);
  if (!memory) return false;
  Helper& helper = helpers_.emplace_back();
  helper.memory = std::move(*memory);
  if (projector_ != nullptr) return true;
  try {
    helper.thread = std::jthread(&ThreadPool::serve, this, std::ref(helper), static_cast<unsigned>(helpers_.size()));
    return true;
  } catch (const std::system_error&) {
    helpers_.pop_back();  // The system has a limit on threads or on address space.
    max_helpers_ = helpers_.size();
    return false;
  }
}

void ThreadPool::stop_helpers() {
  stopping_ = true;
  for (Helper& helper : helpers_) {
    ++helper.signal;
    helper.signal.notify_one();
  }
  helpers_.clear();
  stopping_ = false;
}

WorkerReservation ThreadPool::reserve_helpers(size_t tasks, uint64_t bytes_each, std::string_view purpose) {
  const uint64_t fitting = budget_.unreserved() / (bytes_each + kThreadBytes);
  const unsigned count = start_workers(std::min<uint64_t>(tasks, fitting + 1));
  std::optional<Reservation> memory = budget_.try_reserve((count - 1) * bytes_each, 0, purpose);
  return memory ? WorkerReservation{count, std::move(*memory)} : WorkerReservation();
}

void ThreadPool::for_each(size_t count, unsigned workers, const Body& body) {
  workers = start_workers(std::min<size_t>(count, workers));
  if (workers == 1) {
    for (size_t index = 0; index < count; ++index) body(index, 0);
    return;
  }
  budget_.set_in_parallel_loop(true);
  if (projector_ == nullptr) {
    run_on_threads(count, workers, body);
  } else {
    failure_ = projector_->run(count, workers, body);
  }
  budget_.set_in_parallel_loop(false);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::for_each_range(size_t size, size_t step, const std::function<void(size_t, size_t)>& body) {
  for_each((size + step - 1) / step, size_,
           [&](size_t index, unsigned) { body(index * step, std::min(step, size - index * step)); });
}

void ThreadPool::run_on_threads(size_t count, unsigned workers, const Body& body) {
  body_ = &body;
  activity_ = ThreadTimeline::current() != nullptr ? ThreadTimeline::current()->activity() : ThreadTimeline::Activity();
  count_ = count;
  failed_index_ = count;
  unfinished_ = static_cast<uint32_t>(count);
  tickets_ = uint64_t{workers} << 32 | count;
  for (Helper& helper : helpers_ | std::views::take(workers - 1)) {
    ++helper.signal;
    helper.signal.notify_one();
  }
  drain(0);
  if (unfinished_ != 0) {
    const InStage waiting(InStage::Kind::kIdling);
    for (uint32_t left = unfinished_; left != 0; left = unfinished_) await_change(unfinished_, left);
  }
}

void ThreadPool::serve(Helper& helper, unsigned worker) {
  ThreadTimeline::current() = timelines_ != nullptr ? &timelines_->at(worker) : nullptr;
  while (true) {
    const uint32_t signal = helper.signal;
    if (stopping_) return trim_own_heap();
    drain(worker);
    await_change(helper.signal, signal);
  }
}

void ThreadPool::drain(unsigned worker) {
  ThreadTimeline::Activity joined;
  std::optional<InStage> helping;
  uint64_t tickets = tickets_;
  while (static_cast<uint32_t>(tickets) > 0 && worker < (tickets >> 32)) {
    if (!tickets_.compare_exchange_weak(tickets, tickets - 1)) continue;
    const size_t index = count_ - static_cast<uint32_t>(tickets);
    // A new loop, with another activity, may have begun since this helper ran its last index.
    const bool joins_activity = worker > 0 && (!helping || joined != activity_);
    if (joins_activity) {
      joined = activity_;
      helping.emplace(joined);
    }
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
