#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <numeric>

#include "io/arrow_status.h"
#include "io/columnar/arrow_cells.h"
#include "io/columnar/batch_meter.h"
#include "io/columnar/columnar_formats.h"
#include "io/source/lent_table.h"

namespace headrace {
namespace {

constexpr std::string_view kFileMagic = "ARROW1";
constexpr uint64_t kUsualExpansion = 4;

/// The record batches of either format, or of a held table, in order.
class Batches {
 public:
  Batches(const SourceFile& file, std::vector<int> fields)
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
    return held_ != nullptr ? held_->schema : file_ ? file_->schema() : stream_->schema();
  }

  std::shared_ptr<arrow::RecordBatch> next() {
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

/// The size of the largest message's body, which has to be read whole. Only the headers are read.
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
  for (uint32_t size = 0; word_at(offset) == UINT32_MAX && (size = word_at(offset + 4)) != 0;) {
    const auto header = check(file.as_arrow()->ReadAt(static_cast<int64_t>(offset + 8), size));
    const auto body = static_cast<uint64_t>(check(arrow::ipc::Message::Open(header, nullptr))->body_length());
    if (body > file.source().size()) throw ArrowFailure("a record batch is cut short");
    largest = std::max(largest, body);
    offset += 8 + size + body;
  }
  return largest;
}

std::vector<const FileColumn*> needed_columns(const ReadJob& job) {
  std::vector<const FileColumn*> columns = job.kept;
  for (const ColumnPlan& plan : job.plans) {
    if (!plan.is_from_path()) columns.push_back(&plan.source);
  }
  return columns;
}

class IpcReader final : public SourceReader {
 public:
  explicit IpcReader(ReadJob job)
      : job_(std::move(job)),
        file_(job_.context, job_.source, job_.reserved_bytes()),
        nulls_(job_.options),
        batches_(file_.explaining([&] { return Batches(file_, fields_of(needed_columns(job_))); })),
        cursor_([this] { return batches_.next(); }, needed_columns(job_), ArrowCursor::Structs::kWhole),
        kept_(job_) {
    for (const FileColumn* column : job_.kept) metered_.push_back({&cursor_, column, true});
    for (const ColumnPlan& plan : job_.plans) {
      if (!plan.is_from_path() && kind_of(plan.target.type) == CellKind::kSparse)
        metered_.push_back({&cursor_, &plan.source});
    }
  }

  bool start(size_t partition) override {
    end_ = (partition + 1) * partition_rows(job_.layout.width);
    const uint64_t first = partition * partition_rows(job_.layout.width);
    while (row_ < first && !at_end()) {
      row_ += cursor_.advance(first - row_);
      job_.context.check_cancelled();
    }
    return !at_end();
  }

  bool read(Batch& batch, size_t rows) override {
    batch.clear();
    BatchMeter meter(file_.memory());
    while (batch.rows < rows && row_ < end_ && !meter.is_full() && !at_end()) {
      const size_t count = cursor_.advance(meter.admit(batch, metered_, std::min(rows - batch.rows, end_ - row_)));
      for (size_t c = 0; c < job_.plans.size(); ++c) {
        if (job_.plans[c].is_from_path()) continue;
        append_array(*cursor_.column(job_.plans[c].source), CellConverter(job_.plans[c], nulls_), batch.columns[c],
                     [&](int64_t row) { return formatted("{}, row {}", job_.source.name, row_ + row + 1); });
      }
      kept_.add(cursor_, 0, job_.kept.size());
      batch.rows += count;
      row_ += count;
    }
    return batch.rows > 0;
  }

  void check_unchanged() override { file_.check_unchanged(); }
  [[nodiscard]] bool at_end() override {
    return file_.explaining([&] { return cursor_.at_end(); });
  }
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take_kept() override { return kept_.take(); }

 private:
  const ReadJob job_;
  SourceFile file_;
  const NullWords nulls_;
  Batches batches_;
  ArrowCursor cursor_;
  KeptArrays kept_;
  std::vector<MeteredColumn> metered_;
  uint64_t row_ = 0;
  uint64_t end_ = 0;
};

}  // namespace

void probe_ipc(const SourceFile& file, FileLayout& layout) {
  if (const auto& held = file.source().held) {
    layout.columns = columns_of(*held->schema);
    const uint64_t step = partition_rows(layout.columns.size());
    layout.has_rows = held->rows > 0;
    layout.most_rows = held->rows;
    layout.partitions = (held->rows + step - 1) / step;
    layout.row_bytes = file.source().size() / std::max<uint64_t>(held->rows, 1) + 1;
    layout.reader_bytes = kMiB;
    return;
  }
  const uint64_t body = largest_body(file);
  // How far a compressed batch expands shows only when it is read.
  layout.long_row_bytes = kUsualExpansion * body;
  file.memory().expect(layout.long_row_bytes);
  Batches batches(file, {});
  layout.columns = columns_of(*batches.schema());
  std::shared_ptr<arrow::RecordBatch> first = batches.next();
  while (first && first->num_rows() == 0) first = batches.next();
  if (!first) return;
  const auto expanded = static_cast<uint64_t>(arrow::util::TotalBufferSize(*first));
  layout.has_rows = true;
  layout.row_bytes = expanded / first->num_rows() + 1;
  layout.reader_bytes = body + std::max(body, expanded * 3 / 2) + kMiB;
}

std::shared_ptr<arrow::Schema> ipc_schema(const SourceFile& file) { return Batches(file, {}).schema(); }

std::unique_ptr<SourceReader> open_ipc(ReadJob job) { return std::make_unique<IpcReader>(std::move(job)); }

}  // namespace headrace
