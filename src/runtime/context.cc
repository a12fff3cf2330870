#include "runtime/context.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/os/machine.h"

namespace headrace {

Context::Context(const Resources& resources, Observer observer)
    : budget_(resources.memory, resources.baseline_memory),
      profiler_(resources.threads, budget_, resources.outside_memory, resources.is_projection),
      pool_(resources.threads, budget_, &profiler_.timelines(), profiler_.projector()),
      scratch_folders_(resources.scratch_folders),
      observer_(std::move(observer)),
      machine_memory_(resources.machine_memory),
      outside_bytes_(resources.outside_memory),
      earlier_peak_(outside_bytes_ > 0 ? peak_resident_bytes() : 0) {}

uint64_t Context::own_resident_bytes() const { return std::max(resident_bytes(), outside_bytes_) - outside_bytes_; }

bool Context::make_room(uint64_t bytes) const {
  if (own_resident_bytes() + bytes <= budget_.limit()) return true;
  budget_.reclaim(budget_.limit());
  release_free_memory();
  return own_resident_bytes() + bytes <= budget_.limit();
}

void Context::expect_room(uint64_t bytes, std::string_view purpose) const {
  if (make_room(bytes)) return;
  const uint64_t used = own_resident_bytes();
  throw budget_.refusal(purpose, bytes, used, 2 * (used + bytes));  // Advise twice as much, since the use still grows.
}

void Context::release_heap_holes() {
  constexpr double kSecondsBetweenLooks = 0.002;
  constexpr uint64_t kMargin = 16 * kMiB;
  constexpr uint64_t kMinGrowth = 2 * kMiB;
  const double now = seconds();
  double due = next_look_at_heap_;
  if (now < due) return;
  const bool is_this_threads_turn = next_look_at_heap_.compare_exchange_strong(due, now + kSecondsBetweenLooks);
  if (!is_this_threads_turn) return;
  const uint64_t resident = own_resident_bytes();
  const uint64_t reserved = budget_.limit() - budget_.unreserved();
  const bool is_near_budget = resident + kMargin > std::max(reserved, budget_.limit() / 4 * 3);
  if (!is_near_budget || resident < resident_without_holes_ + kMinGrowth) {
    resident_without_holes_ = std::min<uint64_t>(resident_without_holes_, resident);
    return;
  }
  release_free_memory();
  resident_without_holes_ = own_resident_bytes();
}

void Context::check_cancelled() const {
  if (cancelled()) throw Error(ErrorKind::kInterrupted, "interrupted", "interrupted");
}

void Context::check_cancelled_if_slow(const Stopwatch& window) const {
  constexpr double kMaxWaitSeconds = 0.4;
  if (cancelled() && window.seconds() > kMaxWaitSeconds) check_cancelled();
}

void Context::warn(std::string code, const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (drops_warnings_ || std::ranges::count(warnings_, message, &Warning::marked) > 0) return;
  warnings_.push_back({std::move(code), without_marks(message), message});
  if (observer_.on_warning) observer_.on_warning(warnings_.back());
}

void Context::without_warnings(const std::function<void()>& body) {
  drops_warnings_ = true;
  try {
    body();
  } catch (...) {
    drops_warnings_ = false;
    throw;
  }
  drops_warnings_ = false;
}

std::vector<Warning> Context::warnings() const {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

void Context::begin(std::string stage, double total) {
  const std::scoped_lock lock(mutex_);
  progress_ = {.stage = std::move(stage)};
  progress_total_ = std::max(total, 1.0);
  progress_started_ = {};
}

void Context::advance(double amount, uint64_t rows) {
  check_cancelled();
  profiler_.sample_memory();
  release_heap_holes();
  if (!observer_.on_progress && outside_bytes_ == 0) return;
  const std::scoped_lock lock(mutex_);
  progress_.fraction = std::min(1.0, progress_.fraction + amount / progress_total_);
  progress_.rows += rows;
  if (seconds() - reported_at_ < 0.1) return;
  reported_at_ = seconds();
  progress_.seconds = progress_started_.seconds();
  if (outside_bytes_ > 0) sampled_peak_ = std::max(sampled_peak_, resident_bytes());
  if (observer_.on_progress) observer_.on_progress(progress_);
}

uint64_t Context::room_for_child() const {
  // The other program's threads and jobs may have grown too, which is none of this job's business.
  if (outside_bytes_ > 0) return budget_.limit();
  return budget_.limit() - std::min(resident_bytes(), budget_.limit());
}

void Context::note_child_peak(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  sampled_peak_ = std::max(sampled_peak_, resident_bytes() + bytes);
}

uint64_t Context::peak_bytes() const {
  const std::scoped_lock lock(mutex_);
  const uint64_t peak = peak_resident_bytes();
  return std::max({sampled_peak_, peak > earlier_peak_ ? peak : resident_bytes(), outside_bytes_}) - outside_bytes_;
}

}  // namespace headrace
