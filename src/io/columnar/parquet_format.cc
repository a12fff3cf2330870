#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include "io/arrow_status.h"
#include "io/columnar/arrow_cells.h"
#include "io/columnar/column_stage.h"
#include "io/columnar/columnar_formats.h"
#include "io/columnar/parquet_column.h"

namespace headrace {
namespace {

/// If reading all columns side by side would take more than this, they are read in groups, through a scratch file.
constexpr uint64_t kSideBySideBytes = 56 * kMiB;
constexpr uint64_t kStagedCells = 1U << 26;
/// Parsed metadata is about this many times its stored size.
constexpr uint64_t kFooterExpansion = 12;

std::unique_ptr<parquet::arrow::FileReader> open_file(const SourceFile& file, size_t batch_rows = 1024) {
  parquet::ReaderProperties properties(arrow::system_memory_pool());
  properties.enable_buffered_stream();
  properties.set_buffer_size(static_cast<int64_t>(std::min(file.read_size(), kMiB)));
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_batch_size(static_cast<int64_t>(batch_rows));
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // Nanoseconds end in 2262.
  return check(parquet::arrow::FileReader::Make(
      arrow::system_memory_pool(), parquet::ParquetFileReader::Open(file.as_arrow(), properties), arrow_properties));
}

std::shared_ptr<arrow::Schema> schema_of(parquet::arrow::FileReader& reader) {
  std::shared_ptr<arrow::Schema> schema;
  check(reader.GetSchema(&schema));
  return schema;
}

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_leaves(child, leaves);
}

class ParquetReader final : public SourceReader {
 public:
  explicit ParquetReader(ReadJob job)
      : job_(std::move(job)),
        file_(job_.context, job_.source),
        nulls_(job_.options),
        reader_(file_.explaining([&] { return open_file(file_, block_rows(job_.layout.width)); })),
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
    file_.explaining([&] {
      while (batch.rows < rows && row_ < end_) {
        if (row_ == run_end_) start_run(batch);
        size_t count = std::min({rows - batch.rows, end_ - row_, run_end_ - row_});
        if (stage_) {
          if (row_ == run_start_ || row_ % partition_rows(job_.layout.width) == 0) stage_->give_names(batch);
          count = stage_->read(row_ - run_start_, count, batch);
        } else {
          append(*direct_, count, [&](size_t c) -> BatchColumn& { return batch.columns[c]; });
        }
        for (size_t left = count; kept_cursor_ && left > 0; kept_.add(*kept_cursor_))
          left -= advance(*kept_cursor_, left);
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
    std::vector<std::pair<size_t, std::unique_ptr<ColumnDecoder>>> decoders;
    std::vector<size_t> others;  ///< Those that go through Arrow arrays.
    std::optional<ArrowCursor> cursor;
    uint64_t row = 0;
  };

  [[nodiscard]] const parquet::arrow::SchemaField& field(size_t index) const {
    return reader_->manifest().schema_fields.at(index);
  }

  static size_t advance(ArrowCursor& cursor, size_t most) {
    const size_t count = cursor.advance(most);
    expect_intact(count > 0, "a column has fewer values than the file has rows");
    return count;
  }

  ArrowCursor open_cursor(const std::vector<const FileColumn*>& columns) {
    const std::vector<int> fields = fields_of(columns);
    std::vector<int> leaves;
    for (const int index : fields) add_leaves(field(index), leaves);
    const std::shared_ptr<arrow::RecordBatchReader> batches = check(reader_->GetRecordBatchReader({group_}, leaves));
    ArrowCursor cursor([batches] { return check(batches->Next()); }, fields);
    for (uint64_t skip = row_ - group_starts_[group_]; skip > 0; job_.context.check_cancelled())
      skip -= advance(cursor, skip);
    return cursor;
  }

  Columns open_columns(const std::vector<size_t>& indices) {
    Columns columns{.row = row_};
    std::vector<const FileColumn*> others;
    const auto row_group = metadata_->RowGroup(group_);
    for (const size_t c : indices) {
      const ColumnPlan& plan = job_.plans[c];
      const parquet::arrow::SchemaField& top = field(plan.source.field[0]);
      const parquet::ColumnDescriptor* leaf = top.is_leaf() ? metadata_->schema()->Column(top.column_index) : nullptr;
      if (leaf != nullptr && ColumnDecoder::supports(*leaf, *top.field->type(), kind_of(plan.target.type))) {
        columns.decoders.emplace_back(c, ColumnDecoder::open(file_, *leaf, *row_group->ColumnChunk(top.column_index),
                                                             row_ - group_starts_[group_], {plan, nulls_}, scratch_));
      } else {
        columns.others.push_back(c);
        others.push_back(&plan.source);
      }
    }
    if (!others.empty()) columns.cursor = open_cursor(others);
    return columns;
  }

  void append(Columns& columns, size_t rows, const std::function<BatchColumn&(size_t)>& out) {
    for (auto& [c, decoder] : columns.decoders) decoder->append(rows, out(c));
    for (size_t done = 0; columns.cursor && done < rows;) {
      const size_t count = advance(*columns.cursor, rows - done);
      for (const size_t c : columns.others) {
        append_array(*columns.cursor->column(job_.plans[c].source), {job_.plans[c], nulls_}, out(c), [&](int64_t row) {
          return formatted("{}, row {}", job_.source.name, columns.row + done + row + 1);
        });
      }
      done += count;
    }
    columns.row += rows;
  }

  /// The planned columns, in groups that each fit kSideBySideBytes.
  [[nodiscard]] std::vector<std::vector<size_t>> group_columns() const {
    const auto row_group = metadata_->RowGroup(group_);
    std::vector<std::vector<size_t>> groups(1);
    uint64_t total = 0;
    for (size_t c = 0; c < job_.plans.size(); ++c) {
      if (job_.plans[c].is_from_path()) continue;
      std::vector<int> leaves;
      add_leaves(field(job_.plans[c].source.field[0]), leaves);
      uint64_t bytes = 0;
      for (const int leaf : leaves) bytes += decoding_bytes(file_, *row_group->ColumnChunk(leaf));
      // The members of a struct share their leaves.
      if (c > 0 && job_.plans[c].source.field[0] == job_.plans[c - 1].source.field[0]) bytes = 0;
      if (total > 0 && bytes > 0 && total + bytes > kSideBySideBytes) {
        groups.emplace_back();
        total = 0;
      }
      groups.back().push_back(c);
      total += bytes;
    }
    return groups;
  }

  void start_run(const Batch& batch) {
    direct_.reset();
    stage_.reset();
    kept_cursor_.reset();
    group_ = static_cast<int>(std::ranges::upper_bound(group_starts_, row_) - group_starts_.begin()) - 1;
    run_start_ = row_;
    run_end_ = group_starts_[group_ + 1];
    const std::vector<std::vector<size_t>> groups = group_columns();
    if (groups.size() == 1) {
      direct_ = open_columns(groups[0]);
    } else {
      run_end_ =
          std::min(run_end_, row_ + std::max(kStagedCells / job_.plans.size(), partition_rows(job_.layout.width)));
      stage(groups, batch);
    }
    if (!job_.kept.empty()) kept_cursor_ = open_cursor(job_.kept);
  }

  void stage(const std::vector<std::vector<size_t>>& groups, const Batch& batch) {
    ColumnStage& stage = stage_.emplace(job_, run_end_ - row_);
    for (const std::vector<size_t>& group : groups) {
      Columns columns = open_columns(group);
      stage.add_group(group, batch, [&](size_t rows, Batch& piece) {
        append(columns, rows, [&](size_t c) -> BatchColumn& {
          return piece.columns[std::ranges::lower_bound(group, c) - group.begin()];
        });
      });
    }
  }

  const ReadJob job_;
  SourceFile file_;
  const NullWords nulls_;
  const std::unique_ptr<parquet::arrow::FileReader> reader_;
  const std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<uint64_t> group_starts_{0};
  DecodeScratch scratch_{job_.context.kernels()};
  int group_ = 0;
  uint64_t row_ = 0;
  uint64_t run_start_ = 0;
  uint64_t run_end_ = 0;  ///< Of the rows that `direct_` or `stage_` can give.
  uint64_t end_ = 0;      ///< Of the partition.
  std::optional<Columns> direct_;
  std::optional<ColumnStage> stage_;
  std::optional<ArrowCursor> kept_cursor_;
  KeptArrays kept_;
};

}  // namespace

void probe_parquet(Context& context, const SourceFile& file, FileLayout& layout) {
  uint32_t footer = 0;
  if (const uint64_t size = file.source().size(); size > 12) {
    std::ignore = file.read(size - 8, std::as_writable_bytes(std::span(&footer, 1)));
    if (footer > size) footer = 0;  // The file is damaged, which opening it will say.
  }
  // A probe has room for an ordinary footer already.
  const uint64_t footer_bytes = footer * kFooterExpansion;
  const Reservation memory =
      context.budget().reserve(footer_bytes > 16 * kMiB ? footer_bytes : 0, "the metadata of " + file.source().name);
  const auto reader = open_file(file);
  const auto metadata = reader->parquet_reader()->metadata();
  layout.columns = columns_of(*schema_of(*reader));
  uint64_t rows = 0;
  uint64_t bytes = 0;
  for (int g = 0; g < metadata->num_row_groups(); ++g) {
    const auto group = metadata->RowGroup(g);
    expect_intact(group->num_rows() >= 0 && group->num_rows() < int64_t{1} << 40, "a row group's size is impossible");
    rows += group->num_rows();
    uint64_t all = 0;
    uint64_t largest = 0;
    for (int c = 0; c < group->num_columns(); ++c) {
      const auto chunk = group->ColumnChunk(c);
      const uint64_t needed = decoding_bytes(file, *chunk);
      all += needed;
      largest = std::max(largest, needed);
      bytes += std::max<int64_t>(
          {chunk->total_uncompressed_size(), std::min<int64_t>(chunk->num_values(), int64_t{1} << 48) * 4, 0});
    }
    layout.reader_bytes = std::max(layout.reader_bytes, std::min(all, std::max(kSideBySideBytes, largest)));
  }
  const size_t step = partition_rows(layout.columns.size());
  layout.has_rows = rows > 0;
  layout.most_rows = rows;
  layout.partitions = (rows + step - 1) / step;
  layout.row_bytes = bytes / std::max<uint64_t>(rows, 1) + 1;
  layout.reader_bytes += footer_bytes + kMiB;
}

std::pair<std::shared_ptr<arrow::Schema>, uint64_t> parquet_outline(const SourceFile& file) {
  const auto reader = open_file(file);
  const auto metadata = reader->parquet_reader()->metadata();
  uint64_t rows = 0;  // Some writers get the file's own count wrong.
  for (int g = 0; g < metadata->num_row_groups(); ++g) rows += metadata->RowGroup(g)->num_rows();
  return {schema_of(*reader), rows};
}

void read_parquet_batches(const SourceFile& file, uint64_t batch_bytes,
                          const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& take) {
  const auto reader = open_file(file);
  const auto metadata = reader->parquet_reader()->metadata();
  for (int g = 0; g < metadata->num_row_groups(); ++g) {
    const auto group = metadata->RowGroup(g);
    const uint64_t row_bytes = group->total_byte_size() / (group->num_rows() + 1) + 16 * uint64_t(group->num_columns());
    // The reader's buffers grow by doubling, and trimming them would leave holes in the heap.
    reader->set_batch_size(static_cast<int64_t>(std::bit_floor(batch_bytes / row_bytes + 1)));
    const auto batches = check(reader->GetRecordBatchReader({g}));
    while (auto batch = check(batches->Next())) take(std::move(batch));
  }
}

std::unique_ptr<SourceReader> open_parquet(ReadJob job) { return std::make_unique<ParquetReader>(std::move(job)); }

}  // namespace headrace
