#include "runtime/memory_budget.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "runtime/machine.h"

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

uint64_t MemoryBudget::available() const {
  const std::scoped_lock lock(mutex_);
  return limit_ - std::min(used_, limit_);
}

Reservation MemoryBudget::reserve(uint64_t bytes, std::string_view purpose) {
  if (bytes > available() && reclaim_) reclaim_();
  // What earlier stages freed stays resident until it is handed back.
  if (bytes >= kMiB) release_free_memory();
  if (std::optional<Reservation> reservation = try_reserve(bytes, 0, purpose)) return std::move(*reservation);

  const std::scoped_lock lock(mutex_);
  throw refusal(purpose, bytes, used_, std::max(used_ + bytes, baseline_ + expected_));
}

Error MemoryBudget::refusal(std::string_view purpose, uint64_t bytes, uint64_t used, uint64_t enough) const {
  constexpr uint64_t kStep = 32;
  return {ErrorKind::kResources, "memory_budget",
          formatted("a memory budget of {} is too small: {} needs {}, on top of {} already in use",
                    format_bytes(limit_), purpose, format_bytes(bytes), format_bytes(used)),
          formatted("Pass --memory {}MiB or more.", (enough / kMiB / kStep + 1) * kStep)};
}

Crew MemoryBudget::reserve_crew(uint64_t bytes_each, size_t most, std::string_view purpose) {
  const uint64_t fitting = available() / std::max<uint64_t>(bytes_each, 1);
  const auto count = static_cast<unsigned>(std::max<uint64_t>(std::min<uint64_t>(fitting, most), 1));
  return {count, reserve(count * bytes_each, purpose)};
}

std::optional<Reservation> MemoryBudget::try_reserve(uint64_t bytes, uint64_t keep_free, std::string_view purpose) {
  const std::scoped_lock lock(mutex_);
  if (used_ + bytes + keep_free > limit_) return std::nullopt;
  Reservation reservation;
  grant(reservation, bytes, purpose);
  return reservation;
}

bool MemoryBudget::try_grow(Reservation& reservation, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes > limit_ - std::min(used_, limit_)) return false;
  grant(reservation, bytes, kOther);
  return true;
}

void MemoryBudget::grant(Reservation& reservation, uint64_t bytes, std::string_view purpose) {
  constexpr size_t kMostOwners = 32;  // A purpose may name a file.
  if (reservation.owner_ == nullptr) {
    const auto known = owners_.find(purpose);
    reservation.owner_ = known != owners_.end()
                             ? &known->second
                             : &owners_[std::string(owners_.size() < kMostOwners ? purpose : kOther)];
  }
  used_ += bytes;
  reservation.budget_ = this;
  reservation.bytes_ += bytes;
  reservation.owner_->peak = std::max(reservation.owner_->peak, reservation.owner_->bytes += bytes);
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
  expected_ = std::max(expected_, used_ - baseline_ + bytes);
}

void MemoryBudget::release(const Reservation& reservation) {
  const std::scoped_lock lock(mutex_);
  used_ -= reservation.bytes_;
  reservation.owner_->bytes -= reservation.bytes_;
}

}  // namespace headrace
