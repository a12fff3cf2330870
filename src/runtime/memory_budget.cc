#include "runtime/memory_budget.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "runtime/os/machine.h"

namespace headrace {

Reservation::Reservation(Reservation&& other) noexcept
    : budget_(std::exchange(other.budget_, nullptr)),
      owner_(std::exchange(other.owner_, nullptr)),
      bytes_(std::exchange(other.bytes_, 0)) {}

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(owner_, other.owner_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Reservation::~Reservation() {
  if (budget_ != nullptr) budget_->release(*this);
}

MemoryBudget::Reclaimer::Reclaimer(MemoryBudget& budget, Kind kind, std::function<void()> free)
    : budget_(budget), kind_(kind), free_(std::move(free)) {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.reclaimers_.insert(std::ranges::upper_bound(budget_.reclaimers_, kind_, {}, &Reclaimer::kind_), this);
}

MemoryBudget::Reclaimer::~Reclaimer() {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.reclaimers_.remove(this);
}

uint64_t MemoryBudget::unreserved() const {
  const std::scoped_lock lock(mutex_);
  return limit_ - std::min(used_, limit_);
}

uint64_t MemoryBudget::available() const {
  const std::scoped_lock lock(mutex_);
  return limit_ - std::min(used_ - owners_.find(kHelpers)->second.bytes, limit_);
}

bool MemoryBudget::reclaim(uint64_t bytes) {
  if (bytes <= unreserved()) return true;
  if (is_in_parallel_loop_) return false;
  std::unique_lock lock(mutex_);
  const std::list<const Reclaimer*> reclaimers = reclaimers_;
  lock.unlock();
  return std::ranges::any_of(reclaimers, [&](const Reclaimer* reclaimer) {
    reclaimer->free_();
    return bytes <= unreserved();
  });
}

Reservation MemoryBudget::reserve(uint64_t bytes, std::string_view purpose) {
  Reservation reservation;
  grow(reservation, bytes, purpose);
  return reservation;
}

void MemoryBudget::grow(Reservation& reservation, uint64_t bytes, std::string_view purpose) {
  reclaim(bytes);
  // Memory that earlier stages freed stays resident until the allocator returns it to the kernel.
  if (bytes >= kMiB) release_free_memory();
  if (try_grant(reservation, bytes, purpose)) return;
  std::unique_lock lock(mutex_);
  const uint64_t used = used_;
  lock.unlock();
  throw refusal(purpose, bytes, used, used + bytes);
}

uint64_t MemoryBudget::advised_mib(uint64_t enough) const {
  constexpr uint64_t kStep = 32;
  // What is resident at the start differs a little from run to run.
  constexpr uint64_t kMargin = 4 * kMiB;
  const std::scoped_lock lock(mutex_);
  const uint64_t advised = std::max(enough, baseline_ + expected_) + long_row_bytes_ + kMargin;
  return (advised / kMiB / kStep + 1) * kStep;
}

Error MemoryBudget::refusal(std::string_view purpose, uint64_t bytes, uint64_t used, uint64_t enough) const {
  return {ErrorKind::kResources, "memory_budget",
          formatted("a memory budget of {} is too small: {} needs {}, on top of {} already in use",
                    format_bytes(limit_), purpose, format_bytes(bytes), format_bytes(used)),
          formatted("Pass [--memory {}MiB] or more."_msg, advised_mib(enough))};
}

std::optional<Reservation> MemoryBudget::try_reserve(uint64_t bytes, uint64_t keep_free, std::string_view purpose) {
  const std::scoped_lock lock(mutex_);
  if (used_ + bytes + keep_free > limit_) return std::nullopt;
  Reservation reservation;
  grant(reservation, bytes, purpose);
  return reservation;
}

bool MemoryBudget::try_grow(Reservation& reservation, uint64_t bytes) { return try_grant(reservation, bytes, kOther); }

bool MemoryBudget::try_grant(Reservation& reservation, uint64_t bytes, std::string_view purpose) {
  const std::scoped_lock lock(mutex_);
  if (used_ > limit_ || bytes > limit_ - used_) return false;
  grant(reservation, bytes, purpose);
  return true;
}

void MemoryBudget::grant(Reservation& reservation, uint64_t bytes, std::string_view purpose) {
  constexpr size_t kMaxOwners = 32;  // A purpose may name a file, so their number needs a limit.
  if (reservation.owner_ == nullptr) {
    const bool gets_own_owner = owners_.contains(purpose) || owners_.size() < kMaxOwners;
    const std::string_view name = gets_own_owner ? purpose : kOther;
    const auto known = owners_.find(name);
    reservation.owner_ = known != owners_.end() ? &known->second : &owners_[std::string(name)];
  }
  used_ += bytes;
  reservation.budget_ = this;
  reservation.bytes_ += bytes;
  MemoryOwner& owner = *reservation.owner_;
  owner.bytes += bytes;
  owner.peak = std::max(owner.peak, owner.bytes);
}

std::map<std::string, uint64_t> MemoryBudget::by_owner(uint64_t MemoryOwner::* figure) const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, uint64_t> bytes{{"the program", baseline_}};
  for (const auto& [purpose, owner] : owners_) {
    if (owner.*figure > 0) bytes[purpose] = owner.*figure;
  }
  return bytes;
}

void MemoryBudget::expect(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  expected_ = std::max(expected_, bytes);
}

void MemoryBudget::expect_more(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  expected_ = std::max(expected_, used_ - owners_.find(kHelpers)->second.bytes - baseline_ + bytes);
}

void MemoryBudget::expect_long_rows(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  long_row_bytes_ = std::max(long_row_bytes_, bytes);
}

void MemoryBudget::release(const Reservation& reservation) {
  const std::scoped_lock lock(mutex_);
  used_ -= reservation.bytes_;
  reservation.owner_->bytes -= reservation.bytes_;
}

bool is_budget_refusal(const Error& error) {
  return error.code() == "memory_budget" || error.code() == "result_too_large";
}

}  // namespace headrace
