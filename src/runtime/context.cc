#include "runtime/context.h"

#include <algorithm>

#include "runtime/machine.h"

namespace headrace {

Context::Context(const Resources& resources, const Kernels& kernels, Observer observer)
    : budget_(resources.memory, resources.baseline_memory),
      pool_(resources.threads),
      kernels_(kernels),
      scratch_folders_(resources.scratch_folders),
      observer_(std::move(observer)) {}

void Context::check_cancelled() const {
  if (cancelled()) throw Error(ErrorKind::kInterrupted, "interrupted", "interrupted");
}

void Context::warn(std::string code, std::string message) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(warnings_, message, &Warning::message) > 0) return;
  warnings_.push_back({std::move(code), std::move(message)});
  if (observer_.on_warning) observer_.on_warning(warnings_.back());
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
  if (!observer_.on_progress) return;
  const std::scoped_lock lock(mutex_);
  progress_.fraction = std::min(1.0, progress_.fraction + amount / progress_total_);
  progress_.rows += rows;
  if (seconds() - reported_at_ < 0.1) return;
  reported_at_ = seconds();
  progress_.seconds = progress_started_.seconds();
  observer_.on_progress(progress_);
}

std::map<std::string, double> Context::stage_seconds() const {
  const std::scoped_lock lock(mutex_);
  return stage_seconds_;
}

void Context::note_child_peak(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  peak_with_child_ = std::max(peak_with_child_, resident_bytes() + bytes);
}

uint64_t Context::peak_bytes() const {
  const std::scoped_lock lock(mutex_);
  return std::max(peak_with_child_, peak_resident_bytes());
}

Context::StageTimer::~StageTimer() {
  const std::scoped_lock lock(context.mutex_);
  context.stage_seconds_[stage] += watch.seconds();
}

}  // namespace headrace
