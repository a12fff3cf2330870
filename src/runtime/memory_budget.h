#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/error.h"

namespace headrace {

class MemoryBudget;

/// What is reserved for one purpose.
struct MemoryOwner {
  uint64_t bytes = 0;
  uint64_t peak = 0;
};

/// A share of the budget, given back when this is destroyed.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation();

  [[nodiscard]] uint64_t bytes() const { return bytes_; }

 private:
  friend class MemoryBudget;

  MemoryBudget* budget_ = nullptr;
  MemoryOwner* owner_ = nullptr;
  uint64_t bytes_ = 0;
};

/// Room for a stage to run on `count` threads.
struct Crew {
  unsigned count = 0;
  Reservation memory;
};

/// Caps the memory that a job holds. Each stage reserves before it allocates. Thread-safe.
class MemoryBudget {
 public:
  /// `baseline` is what the process needs before any stage: code, libraries and stacks.
  MemoryBudget(uint64_t limit, uint64_t baseline) : limit_(limit), baseline_(baseline), used_(baseline) {}

  [[nodiscard]] uint64_t limit() const { return limit_; }
  [[nodiscard]] uint64_t available() const;
  /// By purpose, with the baseline as "the program": what is reserved now, and the most that has been.
  [[nodiscard]] std::map<std::string, uint64_t> reserved() const { return by_owner(&MemoryOwner::bytes); }
  [[nodiscard]] std::map<std::string, uint64_t> peaks() const { return by_owner(&MemoryOwner::peak); }

  /// Throws an Error that names `purpose` and a budget that would do, if `bytes` cannot be had even after reclaiming.
  /// Call it between parallel stages, since reclaiming frees memory that workers may be reading.
  [[nodiscard]] Reservation reserve(uint64_t bytes, std::string_view purpose);
  /// Reserves for as many workers as fit, from one to `most`.
  [[nodiscard]] Crew reserve_crew(uint64_t bytes_each, size_t most, std::string_view purpose);
  /// Reserves only if `keep_free` bytes would still be left. Never reclaims.
  [[nodiscard]] std::optional<Reservation> try_reserve(uint64_t bytes, uint64_t keep_free,
                                                       std::string_view purpose = kOther);

  /// Adds `bytes` to a reservation, if they are free. Never reclaims.
  [[nodiscard]] bool try_grow(Reservation& reservation, uint64_t bytes);

  /// The error for `bytes` that do not fit beside `used`. It advises a budget of over `enough`.
  [[nodiscard]] Error refusal(std::string_view purpose, uint64_t bytes, uint64_t used, uint64_t enough) const;

  /// Says that the job's largest stage may need `bytes` above the baseline, so that a refusal at an earlier stage
  /// advises a budget that is enough for all of them.
  void expect(uint64_t bytes);
  /// The same, for `bytes` on top of what is reserved now.
  void expect_more(uint64_t bytes);
  /// Names the function that frees optional memory when a reservation would otherwise fail.
  void set_reclaimer(std::function<void()> reclaim) { reclaim_ = std::move(reclaim); }

 private:
  friend class Reservation;
  static constexpr std::string_view kOther = "other";

  /// With the lock held.
  void grant(Reservation& reservation, uint64_t bytes, std::string_view purpose);
  void release(const Reservation& reservation);
  [[nodiscard]] std::map<std::string, uint64_t> by_owner(uint64_t MemoryOwner::* figure) const;

  const uint64_t limit_;
  const uint64_t baseline_;
  mutable std::mutex mutex_;
  uint64_t used_;
  uint64_t expected_ = 0;
  std::map<std::string, MemoryOwner, std::less<>> owners_;
  std::function<void()> reclaim_;
};

}  // namespace headrace
