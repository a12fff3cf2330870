// Charges a file reader's allocations to the memory budget.
#pragma once

#include <arrow/memory_pool.h>

#include <array>
#include <exception>
#include <memory>
#include <string>

#include "runtime/memory_budget.h"

namespace headrace {

/// Accounts for the memory of one file's reader. A stage reserves what the file's ordinary rows need. Neither metadata
/// nor a sample predicts a run of long rows, so any excess is charged to the budget just before it is allocated. Use it
/// from one thread, though any thread may free its pools' buffers.
class ReadMemory {
 public:
  /// The purposes for which a reader holds memory outside the pools.
  enum class Use : uint8_t { kMetadata, kText, kParsing, kBatch, kDownload, kUnpacking };

  ReadMemory(MemoryBudget& budget, const std::string& file_name, uint64_t reserved_bytes);
  ReadMemory(const ReadMemory&) = delete;
  ReadMemory& operator=(const ReadMemory&) = delete;
  ~ReadMemory();

  /// Declares that `use` is about to take `bytes`. The charge never shrinks, since buffers keep their capacity. Throws
  /// the budget's refusal if there is no room.
  void hold(Use use, uint64_t bytes);
  [[nodiscard]] uint64_t held(Use use) const { return held_.at(static_cast<size_t>(use)); }

  /// Returns the pool for bytes as the file stores them.
  [[nodiscard]] arrow::MemoryPool* page_pool() const;
  /// Returns the pool for decoded arrays.
  [[nodiscard]] arrow::MemoryPool* array_pool() const;

  /// Until the next call, the array pool fails an allocation that would make it grow by more than `bytes` from now.
  void limit_array_growth(uint64_t bytes);
  /// Whether an allocation has failed since the last `limit_array_growth`.
  [[nodiscard]] bool has_passed_array_limit() const { return has_passed_array_limit_; }

  /// Rethrows the budget's refusal, if there was one. Arrow and Parquet keep only an exception's message.
  void rethrow_refusal() const;
  /// Tells the budget that `bytes` beyond the reservation may be needed, so that a refusal advises a large enough
  /// budget.
  void expect(uint64_t bytes) { budget_.expect_long_rows(bytes); }

 private:
  class Pool;

  /// Grows the reservation, if necessary, to cover what is in use and `bytes` more.
  void cover(uint64_t bytes);

  MemoryBudget& budget_;
  const std::string& file_name_;
  const uint64_t reserved_bytes_;
  Reservation excess_;
  std::array<uint64_t, 6> held_{};
  Pool* const pages_;
  Pool* const arrays_;
  uint64_t max_array_bytes_ = UINT64_MAX;
  bool has_passed_array_limit_ = false;
  std::exception_ptr refusal_;
};

}  // namespace headrace
