// Returns a result's rows to the caller's memory, as an Arrow stream.
#pragma once

#include <arrow/type_fwd.h>

#include "headrace/in_memory.h"
#include "runtime/context.h"

namespace headrace {

/// Passes rows to `InMemory::take_rows`: as they come if the caller streams them, and otherwise all at `commit`.
class ReturnedRows {
 public:
  ReturnedRows(Context& context, const InMemory& caller, std::shared_ptr<arrow::Schema> schema);

  /// Adds rows. Throws an Error of kind kResources if the rows that are waiting outgrow the budget.
  void add(std::shared_ptr<arrow::RecordBatch> batch);
  void commit();

 private:
  void reserve(uint64_t bytes, uint64_t rows);
  void pass_on();

  Context& context_;
  const InMemory& caller_;
  const std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches_;
  Reservation memory_;
  uint64_t rows_ = 0;
  uint64_t waiting_bytes_ = 0;
  uint64_t bytes_since_release_ = 0;
};

}  // namespace headrace
