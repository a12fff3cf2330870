#include "io/columnar/batch_reader.h"

#include <arrow/array.h>

#include "io/columnar/array_profile.h"
#include "io/columnar/arrow_cells.h"
#include "io/columnar/batch_meter.h"

namespace headrace {
namespace {

std::vector<const FileColumn*> needed_columns(const ReadJob& job) {
  std::vector<const FileColumn*> columns = job.kept;
  for (const ColumnPlan& plan : job.plans) {
    if (!plan.is_from_path()) columns.push_back(&plan.source);
  }
  return columns;
}

class BatchReader final : public SourceReader {
 public:
  BatchReader(ReadJob job, OpenBatches open)
      : job_(std::move(job)),
        file_(job_.context, job_.source, job_.reserved_bytes()),
        nulls_(job_.options),
        batches_(file_.with_file_errors([&] { return open(file_, fields_of(needed_columns(job_))); })),
        cursor_(new_cursor()),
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
    if (row_ < first && file_.with_file_errors([&] { return batches_->seek(first); })) {
      cursor_ = new_cursor();
      row_ = first;
    }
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
    return file_.with_file_errors([&] { return cursor_.at_end(); });
  }
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take_kept() override { return kept_.take(); }

 private:
  ArrowCursor new_cursor() {
    return {[this] { return batches_->next(); }, needed_columns(job_), ArrowCursor::Structs::kWhole};
  }

  const ReadJob job_;
  SourceFile file_;
  const NullWords nulls_;
  const std::unique_ptr<RecordBatches> batches_;
  ArrowCursor cursor_;
  KeptArrays kept_;
  std::vector<MeteredColumn> metered_;
  uint64_t row_ = 0;
  uint64_t end_ = 0;
};

}  // namespace

std::unique_ptr<SourceReader> open_batch_reader(ReadJob job, OpenBatches open) {
  return std::make_unique<BatchReader>(std::move(job), open);
}

void profile_batches(const SourceFile& file, const ReadOptions& options, const arrow::Schema& schema, OpenBatches open,
                     FileLayout& layout) {
  ArrayProfiles profiles(options, schema, layout);
  file.memory().hold(ReadMemory::Use::kBatch, profiles.bytes());
  std::vector<size_t> open_columns = profiles.open_columns();
  if (open_columns.empty()) return;
  std::vector<const FileColumn*> columns;
  for (const size_t c : open_columns) columns.push_back(&layout.columns[c]);
  const std::unique_ptr<RecordBatches> batches = open(file, fields_of(columns));
  ArrowCursor cursor([&] { return batches->next(); }, columns, ArrowCursor::Structs::kWhole);
  while (!open_columns.empty() && cursor.advance(SIZE_MAX) > 0) {
    for (const size_t c : open_columns) profiles.add(c, *cursor.column(layout.columns[c]));
    file.check_cancelled();
    open_columns = profiles.open_columns();
  }
  profiles.conclude();
}

}  // namespace headrace
