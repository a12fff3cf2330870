#include "io/columnar/parquet_batches.h"

#include <arrow/record_batch.h>
#include <parquet/file_reader.h>

#include "io/arrow_status.h"
#include "io/columnar/parquet_column.h"
#include "io/source_reader.h"

namespace headrace {

ParquetBatches::ParquetBatches(const SourceFile& file, parquet::arrow::FileReader& reader, int row_group,
                               std::vector<int> leaves, int64_t first_row, int64_t usual_rows)
    : file_(file),
      memory_(file.memory()),
      reader_(reader),
      row_group_(row_group),
      leaves_(std::move(leaves)),
      usual_rows_(usual_rows),
      max_batch_bytes_(4 * kBatchBytes),
      next_row_(first_row) {
  // The limit allows for what fewer rows would not shrink: a dictionary, which the first batch loads, and a page's
  // text.
  const auto metadata = reader.parquet_reader()->metadata()->RowGroup(row_group);
  for (const int leaf : leaves_) {
    const auto chunk = metadata->ColumnChunk(leaf);
    const auto page_bytes = std::clamp<int64_t>(chunk->total_uncompressed_size(), 0, 2 * kMiB);
    max_batch_bytes_ += 4 * dictionary_bytes(*chunk) + page_bytes + 32 * usual_rows;
  }
  start_again();
}

std::shared_ptr<arrow::RecordBatch> ParquetBatches::next() {
  while (true) {
    file_.check_cancelled();
    const int64_t rows = batch_rows_at(read_rows_);
    reader_.set_batch_size(rows);
    memory_.limit_array_growth(rows > 1 ? max_batch_bytes_ : UINT64_MAX);
    arrow::Result<std::shared_ptr<arrow::RecordBatch>> result = arrow::Status::CapacityError("the batch is too large");
    try {
      result = batches_->Next();
    } catch (const std::exception&) {
      if (!memory_.has_passed_array_limit()) throw;
    }
    const bool is_too_large = memory_.has_passed_array_limit();
    memory_.limit_array_growth(UINT64_MAX);
    if (is_too_large) {
      // Each stretch is longer than the last, so the row group is started again only a few times.
      const int64_t length = usual_rows_ << std::min<size_t>(stretches_.size(), 30);
      stretches_.push_back({read_rows_, read_rows_ + length, std::max<int64_t>(rows / 8, 1)});
      start_again();
      continue;
    }
    std::shared_ptr<arrow::RecordBatch> batch = check(std::move(result));
    if (!batch) return nullptr;
    const int64_t first = read_rows_;
    read_rows_ += batch->num_rows();
    if (read_rows_ <= next_row_) continue;
    const int64_t skipped = next_row_ - first;
    next_row_ = read_rows_;
    return skipped > 0 ? batch->Slice(skipped) : batch;
  }
}

int64_t ParquetBatches::batch_rows_at(int64_t row) const {
  int64_t rows = usual_rows_;
  for (const Stretch& stretch : stretches_) {
    if (row >= stretch.first && row < stretch.end) rows = std::min(rows, stretch.batch_rows);
  }
  return rows;
}

void ParquetBatches::start_again() {
  batches_.reset();
  batches_ = check(reader_.GetRecordBatchReader({row_group_}, leaves_));
  read_rows_ = 0;
}

}  // namespace headrace
