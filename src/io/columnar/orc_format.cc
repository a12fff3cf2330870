// The probe and the reader for ORC files.
#include <arrow/adapters/orc/adapter.h>
#include <arrow/record_batch.h>

#include <orc/OrcFile.hh>

#include "base/text.h"
#include "io/arrow_status.h"
#include "io/columnar/arrow_columns.h"
#include "io/columnar/batch_reader.h"
#include "io/columnar/columnar_formats.h"
#include "values/limits.h"

namespace headrace {
namespace {

using OrcFile = arrow::adapters::orc::ORCFileReader;

constexpr uint64_t kMaxOrcBatchRows = 1024;
/// Arrow reads ORC's times as nanoseconds, so larger times would overflow.
constexpr int64_t kMaxMilliseconds = INT64_MAX / 1'000'000;
/// How many compression blocks a column's streams buffer, before and after decompression.
constexpr uint64_t kBlocksPerColumn = 6;
/// A stripe's dictionaries are held whole. They are assumed to take at most this many times the stripe's stored size.
constexpr uint64_t kDictionaryExpansion = 3;

/// Adapts a SourceFile for the ORC library, which gives statistics that Arrow does not pass on.
class OrcStream final : public orc::InputStream {
 public:
  explicit OrcStream(const SourceFile& file) : file_(file) {}

  [[nodiscard]] uint64_t getLength() const override { return file_.source().size(); }
  [[nodiscard]] uint64_t getNaturalReadSize() const override { return file_.read_size(); }
  [[nodiscard]] const std::string& getName() const override { return file_.source().name; }
  void read(void* into, uint64_t size, uint64_t offset) override {
    if (file_.read(offset, {static_cast<std::byte*>(into), size}) != size) throw ArrowFailure("it is cut short");
  }

 private:
  const SourceFile& file_;
};

/// Estimates the memory for reading an ORC file. The library allocates outside Arrow's pools, so its memory is reserved
/// from these figures.
struct OrcSizes {
  explicit OrcSizes(const SourceFile& file) {
    const auto reader = orc::createReader(std::make_unique<OrcStream>(file), {});
    const auto statistics = reader->getStatistics();
    double text_bytes = 0;
    double values = 0;
    for (uint32_t c = 0; c < statistics->getNumberOfColumns(); ++c) {
      const orc::ColumnStatistics* column = statistics->getColumnStatistics(c);
      const auto add_text = [&](const auto* texts) {
        if (texts != nullptr && texts->hasTotalLength()) text_bytes += static_cast<double>(texts->getTotalLength());
      };
      add_text(dynamic_cast<const orc::StringColumnStatistics*>(column));
      add_text(dynamic_cast<const orc::BinaryColumnStatistics*>(column));
      const auto* times = dynamic_cast<const orc::TimestampColumnStatistics*>(column);
      has_far_times |= times != nullptr && times->hasMinimum() && times->hasMaximum() &&
                       (times->getMinimum() < -kMaxMilliseconds || times->getMaximum() > kMaxMilliseconds);
      values += static_cast<double>(column->getNumberOfValues());
    }
    rows = reader->getNumberOfRows();
    const double bytes = text_bytes + values * sizeof(double);
    row_bytes = static_cast<uint64_t>(std::min(bytes / static_cast<double>(std::max<uint64_t>(rows, 1)), 0x1p40)) + 1;
    uint64_t stripe_bytes = 0;
    for (uint64_t s = 0; s < reader->getNumberOfStripes(); ++s)
      stripe_bytes = std::max(stripe_bytes, std::min(reader->getStripe(s)->getLength(), file.source().size()));
    const uint64_t block_bytes = std::min(reader->getCompressionSize(), kMaxRowBytes);
    const uint64_t columns = reader->getType().getMaximumColumnId();
    const auto dictionary_bytes =
        static_cast<uint64_t>(std::min(text_bytes, static_cast<double>(kDictionaryExpansion * stripe_bytes)));
    library_bytes = std::min(kBlocksPerColumn * columns * block_bytes, 2 * rows * row_bytes + block_bytes) +
                    dictionary_bytes + 2 * batch_rows() * row_bytes;
  }

  [[nodiscard]] uint64_t batch_rows() const { return std::clamp<uint64_t>(kMiB / row_bytes, 1, kMaxOrcBatchRows); }

  uint64_t rows = 0;
  uint64_t row_bytes = 1;
  uint64_t library_bytes = 0;
  bool has_far_times = false;
};

std::unique_ptr<OrcFile> open_orc_file(const SourceFile& file) {
  return check(OrcFile::Open(file.as_arrow(), file.memory().array_pool()));
}

class OrcBatches final : public RecordBatches {
 public:
  OrcBatches(const SourceFile& file, std::vector<int> fields)
      : name_(file.source().name), sizes_(file), file_(open_orc_file(file)), fields_(std::move(fields)) {
    file.memory().hold(ReadMemory::Use::kParsing, sizes_.library_bytes);
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    while (!is_past_end_) {
      if (!stripe_) stripe_ = check_read(file_->NextStripeReader(static_cast<int64_t>(sizes_.batch_rows()), fields_));
      if (!stripe_) break;
      if (std::shared_ptr<arrow::RecordBatch> batch = check_read(stripe_->Next())) {
        check(batch->Validate());
        return batch;
      }
      stripe_.reset();
    }
    return nullptr;
  }

  bool seek(uint64_t row) override {
    stripe_.reset();
    is_past_end_ = row >= sizes_.rows;
    if (!is_past_end_) check(file_->Seek(static_cast<int64_t>(row)));
    return true;
  }

 private:
  /// Arrow passes on only the words of ORC's exceptions.
  template <class T>
  [[nodiscard]] T check_read(arrow::Result<T> result) const {
    const std::string& message = result.status().message();
    if (message.starts_with("Time zone file")) {
      throw Error(ErrorKind::kData, "missing_time_zone", formatted("cannot read {}: {}", name_, printable(message)),
                  "Install the system's package tzdata, or set TZDIR to a folder that has that file.");
    }
    return check(std::move(result));
  }

  const std::string name_;
  const OrcSizes sizes_;
  const std::unique_ptr<OrcFile> file_;
  const std::vector<int> fields_;
  std::shared_ptr<arrow::RecordBatchReader> stripe_;
  bool is_past_end_ = false;
};

std::unique_ptr<RecordBatches> open_orc_batches(const SourceFile& file, std::vector<int> fields) {
  return std::make_unique<OrcBatches>(file, std::move(fields));
}

}  // namespace

void probe_orc(const SourceFile& file, const ReadOptions& options, FileLayout& layout) {
  const std::shared_ptr<arrow::Schema> schema = orc_schema(file);
  if (schema->GetFieldIndex("originalTransaction") >= 0 && schema->GetFieldIndex("row") >= 0) {
    throw Error(ErrorKind::kData, "unsupported_format",
                formatted("{} is part of a transactional Hive table, whose files hold deleted and replaced rows too",
                          file.source().name),
                "Export the table with INSERT OVERWRITE DIRECTORY ... STORED AS ORC, and give that folder.");
  }
  const OrcSizes sizes(file);
  if (sizes.has_far_times) {
    throw Error(
        ErrorKind::kData, "unsupported_format",
        formatted(
            "{} has a timestamp outside the years 1678 to 2261, such as 9999-12-31, which Arrow cannot read from ORC",
            file.source().name),
        "Write the table as Parquet, or that column as a date.");
  }
  expect_intact(sizes.rows < uint64_t{1} << 40, "its number of rows is impossible");
  layout.columns = columns_of(*schema);
  const uint64_t step = partition_rows(layout.columns.size());
  layout.has_rows = sizes.rows > 0;
  layout.likely_rows = sizes.rows;
  layout.partitions = (sizes.rows + step - 1) / step;
  layout.row_bytes = sizes.row_bytes;
  layout.reader_bytes = sizes.library_bytes + 2 * sizes.batch_rows() * sizes.row_bytes + kMiB;
  profile_batches(file, options, *schema, open_orc_batches, layout);
}

std::shared_ptr<arrow::Schema> orc_schema(const SourceFile& file) { return check(open_orc_file(file)->ReadSchema()); }

std::unique_ptr<SourceReader> open_orc(ReadJob job) { return open_batch_reader(std::move(job), open_orc_batches); }

}  // namespace headrace
