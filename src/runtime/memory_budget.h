// The memory budget of a job, and the reservations that stages make from it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/error.h"

namespace headrace {

class MemoryBudget;

/// The bytes that are reserved for one purpose, now and at their peak.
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

/// Caps the memory that a job holds. Each stage reserves before it allocates. Thread-safe.
class MemoryBudget {
 public:
  /// The purpose under which helper threads reserve what they keep between parallel loops. A Reclaimer must be able to
  /// free all such memory.
  static constexpr std::string_view kHelpers = "more threads";

  /// Registers a callback for as long as the Reclaimer lives. The budget calls `free` when a reservation would
  /// otherwise fail, and `free` releases memory that only adds speed.
  class Reclaimer {
   public:
    /// Reclaimers are called in this order.
    enum class Kind : uint8_t { kCache, kWorkerState, kThreads };

    Reclaimer(MemoryBudget& budget, Kind kind, std::function<void()> free);
    Reclaimer(const Reclaimer&) = delete;
    Reclaimer& operator=(const Reclaimer&) = delete;
    ~Reclaimer();

   private:
    friend class MemoryBudget;

    MemoryBudget& budget_;
    const Kind kind_;
    const std::function<void()> free_;
  };

  /// `baseline` is what the process needs before any stage: code and libraries.
  MemoryBudget(uint64_t limit, uint64_t baseline) : limit_(limit), baseline_(baseline), used_(baseline) {}

  [[nodiscard]] uint64_t limit() const { return limit_; }
  [[nodiscard]] uint64_t unreserved() const;
  /// Returns the bytes that would be unreserved if helper threads held nothing. A size that is derived from this figure
  /// is the same for any number of threads.
  [[nodiscard]] uint64_t available() const;
  /// These return the current and the peak reserved bytes of each purpose. The baseline is listed as "the program".
  [[nodiscard]] std::map<std::string, uint64_t> reserved() const { return by_owner(&MemoryOwner::bytes); }
  [[nodiscard]] std::map<std::string, uint64_t> peaks() const { return by_owner(&MemoryOwner::peak); }

  /// Reserves `bytes`, and reclaims memory if necessary. If they still do not fit, it throws an Error that names
  /// `purpose` and advises a larger budget.
  [[nodiscard]] Reservation reserve(uint64_t bytes, std::string_view purpose);
  /// Adds `bytes` to a reservation. It reclaims and throws as `reserve` does.
  void grow(Reservation& reservation, uint64_t bytes, std::string_view purpose);
  /// Reserves only if `keep_free` bytes would still be left. Never reclaims.
  [[nodiscard]] std::optional<Reservation> try_reserve(uint64_t bytes, uint64_t keep_free,
                                                       std::string_view purpose = kOther);

  /// Adds `bytes` to a reservation, if they are free. Never reclaims.
  [[nodiscard]] bool try_grow(Reservation& reservation, uint64_t bytes);

  /// Frees optional memory until `bytes` are unreserved, and returns whether they are. During a parallel loop it frees
  /// nothing, since workers may be using that memory.
  bool reclaim(uint64_t bytes);
  void set_in_parallel_loop(bool is_in_loop) { is_in_parallel_loop_ = is_in_loop; }
  [[nodiscard]] bool is_in_parallel_loop() const { return is_in_parallel_loop_; }

  /// Returns the budget to advise, in MiB. It covers `enough` bytes, and the needs that the `expect` functions
  /// announced.
  [[nodiscard]] uint64_t advised_mib(uint64_t enough) const;
  /// Returns the error for `bytes` that do not fit on top of `used`. It advises a budget of `advised_mib(enough)`.
  [[nodiscard]] Error refusal(std::string_view purpose, uint64_t bytes, uint64_t used, uint64_t enough) const;

  /// Announces that the job's largest stage may need `bytes` above the baseline, so that a refusal at an earlier stage
  /// advises a budget that is enough for all stages.
  void expect(uint64_t bytes);
  /// Like `expect`, but for `bytes` on top of what is reserved now.
  void expect_more(uint64_t bytes);
  /// Announces that long rows may make a reader need `bytes` more than it reserved. The advised budget includes them.
  void expect_long_rows(uint64_t bytes);

 private:
  friend class Reservation;
  static constexpr std::string_view kOther = "other";

  /// The caller must hold `mutex_`.
  void grant(Reservation& reservation, uint64_t bytes, std::string_view purpose);
  void release(const Reservation& reservation);
  [[nodiscard]] bool try_grant(Reservation& reservation, uint64_t bytes, std::string_view purpose);
  [[nodiscard]] std::map<std::string, uint64_t> by_owner(uint64_t MemoryOwner::* figure) const;

  const uint64_t limit_;
  const uint64_t baseline_;
  mutable std::mutex mutex_;
  uint64_t used_;
  uint64_t expected_ = 0;
  std::map<std::string, MemoryOwner, std::less<>> owners_{{std::string(kHelpers), {}}};
  uint64_t long_row_bytes_ = 0;
  std::list<const Reclaimer*> reclaimers_;
  std::atomic<bool> is_in_parallel_loop_ = false;
};

/// Returns whether `error` means that the memory budget was too small.
[[nodiscard]] bool is_budget_refusal(const Error& error);

}  // namespace headrace
