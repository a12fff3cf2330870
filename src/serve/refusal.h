// The errors with which the server refuses a request, and the memory limits that cause some of them.
#pragma once

#include <atomic>
#include <stdexcept>

#include "base/text.h"
#include "headrace/error.h"
#include "runtime/memory_budget.h"

namespace headrace::serve {

/// HTTP status codes. gRPC's codes are derived from them.
enum class Status : uint16_t {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorised = 401,
  kForbidden = 403,
  kNotFound = 404,
  kWrongMethod = 405,
  kTooLarge = 413,
  kUnknownEncoding = 415,
  kQueueFull = 429,
  kHeadTooLarge = 431,
  kInternal = 500,
  kUnimplemented = 501,
  kUnavailable = 503,
};

/// Returns an error's cause and hint as two sentences on one line.
[[nodiscard]] inline std::string on_one_line(const Error& error) {
  std::string message = error.what();
  const size_t at = message.find("\n  ");
  return at == std::string::npos ? message : message.replace(at, 3, ". ");
}

/// The reason why a request is refused. The message may quote the rows, so it is sent to the client but never logged.
class Refusal : public std::runtime_error {
 public:
  Refusal(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  explicit Refusal(const std::string& message) : Refusal(Status::kBadRequest, message) {}

  /// Converts any exception that is thrown while a request is handled.
  [[nodiscard]] static Refusal of(const std::exception& error) {
    if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return *refusal;
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return no_memory();
    return {Status::kInternal, formatted("internal fault: {}", printable(error.what()))};
  }
  [[nodiscard]] static Refusal no_memory() {
    return {Status::kUnavailable,
            "the server has too little memory free for this request. Try again, send fewer rows, or raise --memory."};
  }
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

[[nodiscard]] inline Refusal body_too_large(uint64_t limit) {
  return {Status::kTooLarge, formatted("the body is larger than {}. Send fewer rows at a time, or raise --max-body.",
                                       format_bytes(limit))};
}

/// The part of the memory budget that requests may use.
struct RequestBudget {
  /// Reserves memory that only makes the server faster, if half of the requests' memory then stays free.
  [[nodiscard]] std::optional<Reservation> reserve_spare(uint64_t bytes) const {
    return budget.try_reserve(bytes, max_bytes / 2);
  }
  [[nodiscard]] auto spare_memory() const {
    return [this](uint64_t bytes) { return reserve_spare(bytes); };
  }

  MemoryBudget& budget;
  std::atomic<uint64_t> max_bytes = 0;  ///< The memory that one request could have if there were no others.
};

/// The memory that one request holds. Its connection has reserved the first kPrepaid bytes, which most requests fit in.
class Allowance {
 public:
  static constexpr uint64_t kPrepaid = 24 * kKiB;

  explicit Allowance(RequestBudget& budget) : budget_(&budget) {}

  /// Charges `bytes` to the request. This and `borrow` throw a Refusal if the budget has no room.
  void take(uint64_t bytes) {
    const uint64_t covered = kPrepaid + reservation_.bytes();
    if (taken_ + bytes > covered) grow(reservation_, taken_ + bytes - covered);
    taken_ += bytes;
  }
  /// Reserves memory that is needed only while the request is decoded.
  [[nodiscard]] Reservation borrow(uint64_t bytes) {
    Reservation loan;
    grow(loan, bytes);
    largest_loan_ = std::max(largest_loan_, bytes);
    return loan;
  }
  void clear() { *this = Allowance(*budget_); }

 private:
  void grow(Reservation& reservation, uint64_t bytes) const {
    if (budget_->budget.try_grow(reservation, bytes)) return;
    const uint64_t needed = taken_ + largest_loan_ + bytes;
    if (needed <= budget_->max_bytes) throw Refusal::no_memory();
    throw Refusal(Status::kTooLarge,
                  formatted("this request would take at least {} of memory, and the server has {} for "
                            "requests. Send fewer rows at a time, or raise --memory.",
                            format_bytes(needed), format_bytes(budget_->max_bytes)));
  }

  RequestBudget* budget_;
  Reservation reservation_;
  uint64_t taken_ = 0;
  uint64_t largest_loan_ = 0;
};

}  // namespace headrace::serve
