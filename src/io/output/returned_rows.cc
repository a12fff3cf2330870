#include "io/output/returned_rows.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/text.h"
#include "io/arrow_status.h"
#include "runtime/os/machine.h"

namespace headrace {
namespace {

/// Streamed rows go in pieces of about this size.
constexpr uint64_t kPieceBytes = kMiB;
/// The memory for the pieces that are on their way to the caller.
constexpr uint64_t kStreamingBytes = 16 * kMiB;

}  // namespace

ReturnedRows::ReturnedRows(Context& context, const InMemory& caller, std::shared_ptr<arrow::Schema> schema)
    : context_(context), caller_(caller), schema_(std::move(schema)) {
  if (!caller.streams_rows) return;
  memory_ = context.budget().reserve(kStreamingBytes, "returning the rows");
  pass_on();
}

void ReturnedRows::add(std::shared_ptr<arrow::RecordBatch> batch) {
  if (batch->num_rows() == 0) return;
  const uint64_t bytes = arrow::util::TotalBufferSize(*batch) + batch->num_columns() * kKiB;
  if (!caller_.streams_rows) reserve(bytes, batch->num_rows());
  rows_ += batch->num_rows();
  waiting_bytes_ += bytes;
  batches_.push_back(std::move(batch));
  if (caller_.streams_rows && waiting_bytes_ >= kPieceBytes) pass_on();
}

void ReturnedRows::reserve(uint64_t bytes, uint64_t rows) {
  MemoryBudget& budget = context_.budget();
  // These rows may fill the whole budget, and the reader's freed buffers leave a hole in the heap beside each batch.
  bytes_since_release_ += bytes;
  if (bytes_since_release_ > budget.unreserved() / 8) {
    release_free_memory();
    bytes_since_release_ = 0;
  }
  if (budget.reclaim(bytes) && budget.try_grow(memory_, bytes)) return;
  throw Error(
      ErrorKind::kResources, "result_too_large",
      formatted("the result is too large to return within a memory budget of {}: its first {} take {}",
                format_bytes(budget.limit()), plural(rows_ + rows, "row"), format_bytes(waiting_bytes_ + bytes)),
      "Stream it, write it to a file with [--output], or pass a larger [--memory]."_msg);
}

void ReturnedRows::commit() { pass_on(); }

void ReturnedRows::pass_on() {
  const auto release = [](ArrowArrayStream* stream) {
    if (stream->release != nullptr) stream->release(stream);
  };
  ArrowArrayStream storage{};
  const std::unique_ptr<ArrowArrayStream, decltype(release)> stream(&storage);
  check(arrow::ExportRecordBatchReader(check(arrow::RecordBatchReader::Make(std::exchange(batches_, {}), schema_)),
                                       stream.get()));
  waiting_bytes_ = 0;
  caller_.take_rows(stream.get());
  context_.check_cancelled();
}

}  // namespace headrace
