#pragma once

#include <arrow/type_fwd.h>

#include "runtime/context.h"

namespace headrace {

/// Parquet's metadata gives only the average size of a row, so a run of very long lists or texts cannot be reserved
/// for. While a guard lives, `pool` refuses its thread any unplanned allocation that the job has no room for.
class AllocationGuard {
 public:
  /// Allocations of up to `planned_bytes` pass unchecked.
  AllocationGuard(const Context& context, const std::string& file_name, uint64_t planned_bytes);
  AllocationGuard(const AllocationGuard&) = delete;
  AllocationGuard& operator=(const AllocationGuard&) = delete;
  ~AllocationGuard();

  /// For this thread's buffer that is about to grow, whether or not it comes from `pool`. Throws if there is no room.
  static void expect_growth(uint64_t old_size, uint64_t new_size);
  /// It lasts as long as the process, since arrays may outlive their reader.
  [[nodiscard]] static arrow::MemoryPool* pool();

 private:
  class Pool;

  const Context& context_;
  const std::string& file_name_;
  const uint64_t planned_bytes_;
};

}  // namespace headrace
