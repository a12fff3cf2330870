// Reads a Parquet file's row groups. Columns that do not fit in memory side by side are decoded in groups.
#include <arrow/device.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <numeric>

#include "io/arrow_status.h"
#include "io/columnar/array_stage.h"
#include "io/columnar/arrow_cells.h"
#include "io/columnar/batch_meter.h"
#include "io/columnar/column_stage.h"
#include "io/columnar/columnar_formats.h"
#include "io/columnar/parquet_batches.h"
#include "io/columnar/parquet_column.h"
#include "io/columnar/parquet_file.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

/// A run of rows whose columns are decoded in groups has about this many cells.
constexpr uint64_t kStagedCells = 1U << 26;
/// A group of columns that are open at the same time, and the memory that they need.
struct SideBySide {
  std::vector<size_t> indices;
  uint64_t bytes = 0;
};

class ParquetReader final : public SourceReader {
 public:
  explicit ParquetReader(ReadJob job)
      : job_(std::move(job)),
        file_(job_.context, job_.source, job_.reserved_bytes()),
        nulls_(job_.options),
        reader_(file_.with_file_errors([&] { return open_parquet_file(file_, job_.layout.metadata_bytes); })),
        metadata_(reader_->parquet_reader()->metadata()),
        kept_(job_) {
    for (int g = 0; g < metadata_->num_row_groups(); ++g)
      group_starts_.push_back(group_starts_.back() + metadata_->RowGroup(g)->num_rows());
  }

  bool start(size_t partition) override {
    const uint64_t first = partition * partition_rows(job_.layout.width);
    if (first != row_) run_end_ = row_ = first;
    end_ = std::min(first + partition_rows(job_.layout.width), group_starts_.back());
    return first < end_;
  }

  bool read(Batch& batch, size_t rows) override {
    batch.clear();
    BatchMeter meter(file_.memory());
    file_.with_file_errors([&] {
      while (batch.rows < rows && row_ < end_ && !meter.is_full()) {
        if (row_ == run_end_) start_run(batch);
        size_t count = std::min({rows - batch.rows, end_ - row_, run_end_ - row_});
        if (stage_) {
          if (row_ == run_start_ || row_ % partition_rows(job_.layout.width) == 0) stage_->merge_names_into(batch);
          const ColumnStage::Extent extent = stage_->extent_at(row_ - run_start_);
          count = meter.admit(batch, metered_, std::min(count, extent.rows), extent.sparse_bytes);
          stage_->read(row_ - run_start_, count, batch);
        } else {
          count = meter.admit(batch, metered_, count);
          append(*direct_, count, [&](size_t c) -> BatchColumn& { return batch.columns[c]; });
        }
        for (auto& [indices, cursor] : kept_cursors_) {
          for (size_t left = count; left > 0;) {
            left -= advance(cursor, left);
            kept_.add(cursor, indices.front(), indices.size());
          }
        }
        batch.rows += count;
        row_ += count;
      }
    });
    return batch.rows > 0;
  }

  void check_unchanged() override { file_.check_unchanged(); }
  [[nodiscard]] bool at_end() override { return row_ >= group_starts_.back(); }
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take_kept() override { return kept_.take(); }

 private:
  /// Some columns of the current row group, read side by side.
  struct Columns {
    struct Direct {
      size_t column;
      std::unique_ptr<ColumnDecoder> decoder;
    };

    std::vector<Direct> decoders;
    std::vector<size_t> others;  ///< The columns that go through Arrow arrays.
    std::optional<ArrowCursor> cursor;
    uint64_t row = 0;
  };

  /// A cursor over a group of kept columns.
  struct KeptCursor {
    std::vector<size_t> indices;  ///< The columns' indices in `job_.kept`.
    ArrowCursor cursor;
  };

  [[nodiscard]] const parquet::arrow::SchemaField& field(size_t index) const {
    return reader_->manifest().schema_fields.at(index);
  }

  static size_t advance(ArrowCursor& cursor, size_t max_rows) {
    const size_t count = cursor.advance(max_rows);
    expect_intact(count > 0, "a column has fewer values than the file has rows");
    return count;
  }

  /// Opens batches of `columns` that start at the current row.
  NextBatch open_batches(const std::vector<const FileColumn*>& columns) {
    std::vector<int> leaves;
    for (const FileColumn* column : columns) add_leaves(*reader_, *column, leaves);
    std::ranges::sort(leaves);
    leaves.erase(std::ranges::unique(leaves).begin(), leaves.end());
    const auto batches = std::make_shared<ParquetBatches>(file_, *reader_, group_, std::move(leaves),
                                                          row_ - group_starts_[group_], block_rows(job_.layout.width));
    return [batches] { return batches->next(); };
  }

  [[nodiscard]] std::vector<MeteredColumn> sparse_columns(Columns& columns) const {
    std::vector<MeteredColumn> sparse;
    for (const size_t c : columns.others) {
      const ColumnPlan& plan = job_.plans[c];
      if (kind_of(plan.target.type) == CellKind::kSparse) sparse.push_back({&columns.cursor.value(), &plan.source});
    }
    return sparse;
  }

  Columns open_columns(const std::vector<size_t>& indices) {
    Columns columns{.row = row_};
    std::vector<const FileColumn*> others;
    const auto row_group = metadata_->RowGroup(group_);
    for (const size_t c : indices) {
      const ColumnPlan& plan = job_.plans[c];
      const parquet::arrow::SchemaField& top = field(plan.source.field[0]);
      const parquet::ColumnDescriptor* leaf = top.is_leaf() ? metadata_->schema()->Column(top.column_index) : nullptr;
      if (leaf != nullptr && ColumnDecoder::supports(*leaf, *top.field->type(), plan)) {
        columns.decoders.emplace_back(c, ColumnDecoder::open(file_, *leaf, *row_group->ColumnChunk(top.column_index),
                                                             row_ - group_starts_[group_], {plan, nulls_}, scratch_));
      } else {
        columns.others.push_back(c);
        others.push_back(&plan.source);
      }
    }
    if (!others.empty()) columns.cursor.emplace(open_batches(others), others, ArrowCursor::Structs::kOnlyTheColumns);
    return columns;
  }

  void append(Columns& columns, size_t rows, const std::function<BatchColumn&(size_t)>& out) {
    for (auto& [c, decoder] : columns.decoders) decoder->append(rows, out(c));
    for (size_t done = 0; columns.cursor && done < rows;) {
      const size_t count = advance(*columns.cursor, rows - done);
      for (const size_t c : columns.others) {
        const std::shared_ptr<arrow::Array> array = columns.cursor->column(job_.plans[c].source);
        append_array(*array, {job_.plans[c], nulls_}, out(c), [&](int64_t row) {
          return formatted("{}, row {}", job_.source.name, columns.row + done + row + 1);
        });
      }
      done += count;
    }
    columns.row += rows;
  }

  /// Cuts `columns` into groups that each fit in kSideBySideBytes or have just one column. Null pointers are skipped.
  [[nodiscard]] std::vector<SideBySide> group_columns(const std::vector<const FileColumn*>& columns) const {
    const auto row_group = metadata_->RowGroup(group_);
    std::vector<SideBySide> groups(1);
    for (size_t c = 0; c < columns.size(); ++c) {
      if (columns[c] == nullptr) continue;
      std::vector<int> leaves;
      add_leaves(*reader_, *columns[c], leaves);
      uint64_t bytes = 0;
      for (const int leaf : leaves) bytes += decoding_bytes(file_, *row_group->ColumnChunk(leaf));
      if (groups.back().bytes > 0 && groups.back().bytes + bytes > kSideBySideBytes) groups.emplace_back();
      groups.back().indices.push_back(c);
      groups.back().bytes += bytes;
    }
    return groups;
  }

  void start_run(const Batch& batch) {
    metered_.clear();
    direct_.reset();
    stage_.reset();
    kept_cursors_.clear();
    kept_stage_.reset();
    group_ = static_cast<int>(std::ranges::upper_bound(group_starts_, row_) - group_starts_.begin()) - 1;
    run_start_ = row_;
    run_end_ = group_starts_[group_ + 1];

    std::vector<const FileColumn*> sources;
    for (const ColumnPlan& plan : job_.plans) sources.push_back(plan.is_from_path() ? nullptr : &plan.source);
    const std::vector<SideBySide> planned = group_columns(sources);
    const std::vector<SideBySide> kept = group_columns(job_.kept);
    const bool stages_planned = planned.size() > 1;
    const bool stages_kept =
        kept.size() > 1 || (!job_.kept.empty() && !stages_planned &&
                            planned[0].bytes + kept[0].bytes > side_by_side_bytes(file_, *metadata_->RowGroup(group_)));
    if (stages_planned || stages_kept) {
      const uint64_t rows = kStagedCells / (job_.plans.size() + job_.kept.size());
      run_end_ = std::min(run_end_, row_ + std::max(rows, partition_rows(job_.layout.width)));
    }
    // Staged columns are read first, while no other column is open and holding memory.
    if (stages_planned) stage(planned, batch);
    if (stages_kept) kept_stage_.emplace(job_.context, file_.memory().page_pool());
    if (!job_.kept.empty()) open_kept(kept);
    if (!stages_planned) metered_ = sparse_columns(direct_.emplace(open_columns(planned[0].indices)));
    for (auto& [indices, cursor] : kept_cursors_) {
      for (const size_t k : indices) metered_.push_back({&cursor, job_.kept[k], true});
    }
  }

  void stage(const std::vector<SideBySide>& groups, const Batch& batch) {
    ColumnStage& stage = stage_.emplace(job_, run_end_ - row_);
    for (const SideBySide& group : groups) {
      Columns columns = open_columns(group.indices);
      const std::vector<MeteredColumn> sparse = sparse_columns(columns);
      stage.add_group(group.indices, batch, [&](size_t max_rows, Batch& piece) {
        const auto column_of = [&](size_t c) -> BatchColumn& {
          return piece.columns[std::ranges::lower_bound(group.indices, c) - group.indices.begin()];
        };
        for (BatchMeter meter(file_.memory()); piece.rows < max_rows && !meter.is_full();) {
          const size_t count = meter.admit(piece, sparse, max_rows - piece.rows);
          append(columns, count, column_of);
          piece.rows += count;
        }
      });
    }
  }

  void open_kept(const std::vector<SideBySide>& groups) {
    for (const SideBySide& group : groups) {
      std::vector<const FileColumn*> columns;
      for (const size_t k : group.indices) columns.push_back(job_.kept[k]);
      NextBatch next = open_batches(columns);
      if (kept_stage_) next = kept_stage_->add(next, run_end_ - row_);
      kept_cursors_.emplace_back(group.indices,
                                 ArrowCursor(std::move(next), columns, ArrowCursor::Structs::kOnlyTheColumns));
    }
  }

  const ReadJob job_;
  SourceFile file_;
  const NullWords nulls_;
  const std::unique_ptr<parquet::arrow::FileReader> reader_;
  const std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<uint64_t> group_starts_{0};
  DecodeScratch scratch_{vector_kernels()};
  int group_ = 0;
  uint64_t row_ = 0;
  uint64_t run_start_ = 0;
  uint64_t run_end_ = 0;  ///< The end of the rows that `direct_` or `stage_` can give.
  uint64_t end_ = 0;      ///< The end of the partition.
  std::optional<Columns> direct_;
  std::optional<ColumnStage> stage_;
  std::optional<ArrayStage> kept_stage_;
  std::vector<KeptCursor> kept_cursors_;
  KeptArrays kept_;
  std::vector<MeteredColumn> metered_;  ///< The columns of `direct_` and `kept_cursors_` whose cells vary in size.
};

}  // namespace

void read_parquet_batches(const SourceFile& file,
                          const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& take) {
  const auto reader = open_parquet_file(file);
  const auto metadata = reader->parquet_reader()->metadata();
  for (int g = 0; g < metadata->num_row_groups(); ++g) {
    const auto group = metadata->RowGroup(g);
    const uint64_t row_bytes = group->total_byte_size() / (group->num_rows() + 1) + 16 * uint64_t(group->num_columns());
    // The reader's buffers grow by doubling, and trimming them would leave holes in the heap.
    const uint64_t usual_rows = std::bit_floor(kBatchBytes / row_bytes + 1);
    std::vector<int> leaves(group->num_columns());
    std::iota(leaves.begin(), leaves.end(), 0);
    ParquetBatches batches(file, *reader, g, std::move(leaves), 0, static_cast<int64_t>(usual_rows));
    while (const auto batch = batches.next()) {
      // The receiver accounts for the batches that it takes, so they are copied out of the reader's pool.
      file.memory().hold(ReadMemory::Use::kBatch, arrow::util::TotalBufferSize(*batch));
      take(check(batch->CopyTo(arrow::CPUDevice::memory_manager(arrow::system_memory_pool()))));
    }
  }
}

std::unique_ptr<SourceReader> open_parquet(ReadJob job) { return std::make_unique<ParquetReader>(std::move(job)); }

}  // namespace headrace
