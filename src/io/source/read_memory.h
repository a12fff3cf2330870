#pragma once

#include <arrow/memory_pool.h>

#include <array>
#include <exception>
#include <memory>
#include <string>

#include "runtime/memory_budget.h"

namespace headrace {

/// The memory of one file's reader. A stage reserves what the file's ordinary rows need. Neither metadata nor a sample
/// foretells a run of long rows, so whatever goes beyond that is charged to the budget just before it is allocated.
/// Use it from one thread, though any thread may free its pools' buffers.
class ReadMemory {
 public:
  /// What a reader holds outside the pools.
  enum class Use : uint8_t { kMetadata, kText, kParsing, kBatch, kDownload, kUnpacking };

  ReadMemory(MemoryBudget& budget, const std::string& file_name, uint64_t reserved_bytes);
  ReadMemory(const ReadMemory&) = delete;
  ReadMemory& operator=(const ReadMemory&) = delete;
  ~ReadMemory();

  /// Says that `use` is about to take this much. It keeps the most that it has had, as buffers do. Throws the budget's
  /// refusal if there is no room.
  void hold(Use use, uint64_t bytes);
  [[nodiscard]] uint64_t held(Use use) const { return held_.at(static_cast<size_t>(use)); }

  /// For bytes as the file has them.
  [[nodiscard]] arrow::MemoryPool* page_pool() const;
  /// For the arrays that are decoded from those.
  [[nodiscard]] arrow::MemoryPool* array_pool() const;

  /// Until the next call, the array pool fails an allocation that would make it grow by more than `bytes` from now.
  void limit_array_growth(uint64_t bytes);
  /// Whether that has happened since.
  [[nodiscard]] bool has_passed_array_limit() const { return has_passed_array_limit_; }

  /// Throws the budget's refusal again, if there was one. Arrow and Parquet keep only its text.
  void rethrow_refusal() const;
  /// Has the advice of a refusal allow for `bytes` beyond what was reserved.
  void expect(uint64_t bytes) { budget_.expect_long_rows(bytes); }

 private:
  class Pool;

  /// Makes sure that `bytes` more are reserved than are in use.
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
