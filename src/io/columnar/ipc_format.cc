// The probe and the reader for Arrow's IPC formats, and for tables in memory.
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <numeric>

#include "io/arrow_status.h"
#include "io/columnar/arrow_columns.h"
#include "io/columnar/batch_reader.h"
#include "io/columnar/columnar_formats.h"
#include "io/source/lent_table.h"

namespace headrace {
namespace {

constexpr std::string_view kFileMagic = "ARROW1";
constexpr uint64_t kUsualExpansion = 4;

/// The record batches of an IPC file, an IPC stream or a table in memory.
class IpcBatches final : public RecordBatches {
 public:
  IpcBatches(const SourceFile& file, std::vector<int> fields)
      : held_(file.source().held.get()), fields_(std::move(fields)) {
    if (held_ != nullptr) return;
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    options.included_fields = fields_;
    options.memory_pool = file.memory().array_pool();
    if (file.head(kFileMagic.size()) == kFileMagic) {
      file_ = check(arrow::ipc::RecordBatchFileReader::Open(file.as_arrow(), options));
    } else {
      stream_ = check(arrow::ipc::RecordBatchStreamReader::Open(file.as_arrow(), options));
    }
  }

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const {
    if (held_ != nullptr) return held_->schema;
    return file_ ? file_->schema() : stream_->schema();
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    if (held_ != nullptr)
      return next_ < std::ssize(held_->batches) ? check(held_->batches[next_++]->SelectColumns(fields_)) : nullptr;
    if (file_ && next_ == file_->num_record_batches()) return nullptr;
    std::shared_ptr<arrow::RecordBatch> batch = check(file_ ? file_->ReadRecordBatch(next_++) : stream_->Next());
    if (batch) check(batch->ValidateFull());
    return batch;
  }

 private:
  const HeldTable* held_;
  std::vector<int> fields_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> stream_;
  int next_ = 0;
};

std::unique_ptr<RecordBatches> open_ipc_batches(const SourceFile& file, std::vector<int> fields) {
  return std::make_unique<IpcBatches>(file, std::move(fields));
}

/// Returns the size of the largest message body, which a reader must hold whole. It reads only the headers.
uint64_t largest_body(const SourceFile& file) {
  const auto word_at = [&](uint64_t offset) {
    uint32_t word = 0;
    std::ignore = file.read(offset, std::as_writable_bytes(std::span(&word, 1)));
    return word;
  };
  uint64_t offset = 0;
  if (file.head(kFileMagic.size()) == kFileMagic) {
    for (offset = 8; offset < 64 && word_at(offset) == 0;) offset += 8;
  }
  uint64_t largest = 0;
  while (word_at(offset) == UINT32_MAX) {  // Each message starts with this marker.
    const uint32_t size = word_at(offset + 4);
    if (size == 0) break;
    const auto header = check(file.as_arrow()->ReadAt(static_cast<int64_t>(offset + 8), size));
    const auto body = static_cast<uint64_t>(check(arrow::ipc::Message::Open(header, nullptr))->body_length());
    if (body > file.source().size()) throw ArrowFailure("a record batch is cut short");
    largest = std::max(largest, body);
    offset += 8 + size + body;
  }
  return largest;
}

}  // namespace

void probe_ipc(const SourceFile& file, const ReadOptions& options, FileLayout& layout) {
  if (const auto& held = file.source().held) {
    layout.columns = columns_of(*held->schema);
    const uint64_t step = partition_rows(layout.columns.size());
    layout.has_rows = held->rows > 0;
    layout.likely_rows = held->rows;
    layout.partitions = (held->rows + step - 1) / step;
    layout.row_bytes = file.source().size() / std::max<uint64_t>(held->rows, 1) + 1;
    layout.reader_bytes = kMiB;
    profile_batches(file, options, *held->schema, open_ipc_batches, layout);
    return;
  }
  const uint64_t body = largest_body(file);
  // How far a compressed batch expands shows only when it is read.
  layout.long_row_bytes = kUsualExpansion * body;
  file.memory().expect(layout.long_row_bytes);
  auto batches = std::make_unique<IpcBatches>(file, std::vector<int>());
  const std::shared_ptr<arrow::Schema> schema = batches->schema();
  layout.columns = columns_of(*schema);
  std::shared_ptr<arrow::RecordBatch> first = batches->next();
  while (first && first->num_rows() == 0) first = batches->next();
  if (!first) return;
  const auto expanded = static_cast<uint64_t>(arrow::util::TotalBufferSize(*first));
  layout.has_rows = true;
  layout.row_bytes = expanded / first->num_rows() + 1;
  layout.reader_bytes = body + std::max(body, expanded * 3 / 2) + kMiB;
  first.reset();
  batches.reset();
  // To read only some columns, Arrow allocates a whole body outside the pool that it was given.
  file.memory().hold(ReadMemory::Use::kUnpacking, body);
  profile_batches(file, options, *schema, open_ipc_batches, layout);
}

std::shared_ptr<arrow::Schema> ipc_schema(const SourceFile& file) { return IpcBatches(file, {}).schema(); }

std::unique_ptr<SourceReader> open_ipc(ReadJob job) { return open_batch_reader(std::move(job), open_ipc_batches); }

}  // namespace headrace
