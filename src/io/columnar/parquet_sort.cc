#include "io/columnar/parquet_sort.h"

#include <arrow/memory_pool.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>

#include <atomic>

#include "base/text.h"
#include "io/arrow_output.h"
#include "io/columnar/parquet_file.h"
#include "io/columnar/parquet_rows.h"
#include "kernels/record_sort.h"
#include "runtime/os/machine.h"
#include "runtime/parallel_stage.h"

namespace headrace {
namespace {

/// A record is a row's key, its cells, and then the key's size.
using KeySize = uint32_t;
using ParquetSchema = std::shared_ptr<parquet::schema::GroupNode>;

constexpr const char* kSortOwner = "sorting";
constexpr uint64_t kPartReaderBytes = 16 * kMiB;
/// What an open column holds beside its pages.
constexpr uint64_t kOpenLeafBytes = 16 * kKiB;
constexpr uint64_t kLeafFooterBytes = 2 * kKiB;

/// Copies a node of a schema, which cannot have two parents.
parquet::schema::NodePtr copy_of(const parquet::schema::Node& node) {
  using parquet::schema::GroupNode;
  using parquet::schema::PrimitiveNode;
  if (node.is_primitive()) {
    const auto& leaf = static_cast<const PrimitiveNode&>(node);
    return PrimitiveNode::Make(leaf.name(), leaf.repetition(), leaf.logical_type(), leaf.physical_type(),
                               leaf.type_length());
  }
  const auto& group = static_cast<const GroupNode&>(node);
  parquet::schema::NodeVector fields;
  for (int f = 0; f < group.field_count(); ++f) fields.push_back(copy_of(*group.field(f)));
  return GroupNode::Make(group.name(), group.repetition(), fields,
                         group.logical_type()->is_none() ? nullptr : group.logical_type());
}

/// Opens one of the parts, and calls `use` with its reader.
void with_part(Context& context, const Path& path,
               const std::function<void(const SourceFile&, parquet::ParquetFileReader&)>& use) {
  Source source{.name = "the query's rows", .path = path, .origin = Source::Origin()};
  source.observe(context);
  const SourceFile file(context, source, kPartReaderBytes);
  file.with_file_errors([&] { use(file, *open_parquet_file(file, parquet_metadata_bytes(file))->parquet_reader()); });
}

ParquetSchema schema_without_key(Context& context, const Path& part) {
  const Reservation memory = context.budget().reserve(kPartReaderBytes, kSortOwner);
  parquet::schema::NodeVector fields;
  with_part(context, part, [&](const SourceFile&, parquet::ParquetFileReader& reader) {
    const parquet::schema::GroupNode& root = *reader.metadata()->schema()->group_node();
    for (int f = 0; f + 1 < root.field_count(); ++f) fields.push_back(copy_of(*root.field(f)));
  });
  return std::static_pointer_cast<parquet::schema::GroupNode>(
      parquet::schema::GroupNode::Make("schema", parquet::Repetition::REQUIRED, fields));
}

void add_records(const SourceFile& file, parquet::RowGroupReader& group, Bytes& record, RecordSort::RunWriter& runs) {
  // A record's buffer grows by doubling, and its run takes a copy.
  constexpr uint64_t kRecordCopies = 3;
  const int columns = group.metadata()->num_columns();
  file.memory().hold(ReadMemory::Use::kParsing, columns * kOpenLeafBytes);
  std::vector<std::unique_ptr<LeafReader>> leaves;
  for (int c = 0; c + 1 < columns; ++c) leaves.push_back(LeafReader::of(group.Column(c)));
  const std::unique_ptr<LeafReader> key = LeafReader::of(group.Column(columns - 1));
  for (int64_t row = 0, rows = group.metadata()->num_rows(); row < rows; ++row) {
    record.clear();
    key->append_bare_value(record);
    const std::array key_size{static_cast<KeySize>(record.size())};
    for (const std::unique_ptr<LeafReader>& leaf : leaves) leaf->append_cells(record);
    std::ranges::copy(std::as_bytes(std::span(key_size)), std::back_inserter(record));
    file.memory().hold(ReadMemory::Use::kBatch, kRecordCopies * record.size());
    runs.add(record);
  }
}

/// Returns the number of rows.
uint64_t make_runs(Context& context, std::span<const Path> parts, RecordSort& sort) {
  // Longer runs than this would miss the CPU's caches more, and save little in the merge.
  constexpr uint64_t kMaxRunBytes = 128 * kMiB;
  const uint64_t run_bytes = std::clamp(context.budget().available() / 6, kMiB, kMaxRunBytes);
  std::atomic<uint64_t> rows = 0;
  context.begin("sorting", static_cast<double>(parts.size()));
  run_tasks(context, {parts.size(), run_bytes + kPartReaderBytes, kSortOwner}, [&](size_t p) {
    with_part(context, parts[p], [&](const SourceFile& file, parquet::ParquetFileReader& reader) {
      RecordSort::RunWriter runs(sort, run_bytes);
      Bytes record;
      for (int g = 0; g < reader.metadata()->num_row_groups(); ++g) {
        add_records(file, *reader.RowGroup(g), record, runs);
        context.advance(0, reader.metadata()->RowGroup(g)->num_rows());
      }
      runs.commit();
      rows += reader.metadata()->num_rows();
    });
    std::filesystem::remove(parts[p]);
    context.advance(1, 0);
  });
  release_free_memory();
  return rows;
}

/// Writes records as Parquet, a batch at a time. Threads encode different columns.
class RecordWriter {
 public:
  /// `longest_record` bounds the size of the records that will come.
  RecordWriter(Context& context, ParquetSchema schema, const Path& path, uint64_t longest_record)
      : context_(context),
        group_bytes_(std::min(context.budget().available() / 8, kMaxGroupBytes)),
        batch_bytes_(std::clamp(group_bytes_ / 16, 64 * kKiB, kMaxBatchBytes)),
        output_(File::create(path, 0666)) {
    output_.truncate();
    parquet::SchemaDescriptor columns;
    columns.Init(schema);
    // Buffers grow by doubling, and a long value is copied on its way to a compressed page.
    constexpr uint64_t kLongValueCopies = 6;
    memory_ = context.budget().reserve(2 * group_bytes_ + (LeafWriter::kMaxExpansion + 1) * batch_bytes_ +
                                           kLongValueCopies * longest_record + columns.num_columns() * kOpenLeafBytes,
                                       kSortOwner);
    batch_.reserve(std::max(batch_bytes_, longest_record));
    file_ = parquet::ParquetFileWriter::Open(std::make_shared<AppendingStream>(output_, failure_), std::move(schema),
                                             properties_for(columns));
    for (int c = 0; c < columns.num_columns(); ++c) leaves_.push_back(LeafWriter::of(*file_->schema()->Column(c)));
  }

  void add(ByteView record) {
    const auto key_size = item_at<KeySize>(record.last(sizeof(KeySize)), 0);
    const ByteView cells = record.first(record.size() - sizeof(KeySize)).subspan(key_size);
    if (batch_.size() + cells.size() + rows_.size() * sizeof(void*) > batch_bytes_) write_batch();
    rows_.push_back(batch_.data() + batch_.size());
    batch_.insert(batch_.end(), cells.begin(), cells.end());
  }

  void finish() {
    write_batch();
    file_->Close();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static constexpr uint64_t kMaxGroupBytes = 128 * kMiB;
  static constexpr uint64_t kMaxBatchBytes = 4 * kMiB;

  std::shared_ptr<parquet::WriterProperties> properties_for(const parquet::SchemaDescriptor& columns) {
    // A dictionary's hash table is up to 32 times its size, and never below 64 KiB.
    constexpr uint64_t kHashTableExpansion = 32;
    constexpr size_t kMaxBoundBytes = 64;
    const uint64_t column_bytes = group_bytes_ / columns.num_columns();
    parquet::WriterProperties::Builder properties;
    properties.memory_pool(&pool_)->compression(arrow::Compression::SNAPPY);
    properties.disable_write_page_index()->max_statistics_size(kMaxBoundBytes);  // Both would swell the footer.
    properties.data_pagesize(static_cast<int64_t>(std::clamp(column_bytes / 16, kKiB, kMiB)));
    properties.dictionary_pagesize_limit(static_cast<int64_t>(column_bytes / kHashTableExpansion));
    if (column_bytes < 256 * kKiB) properties.disable_dictionary();
    for (int c = 0; c < columns.num_columns(); ++c) {
      // The bounds would leave out NaN, which DuckDB takes for the largest number, so its filters would skip rows.
      const parquet::Type::type type = columns.Column(c)->physical_type();
      if (type == parquet::Type::FLOAT || type == parquet::Type::DOUBLE)
        properties.disable_statistics(columns.Column(c)->path());
    }
    return properties.build();
  }

  void write_batch() {
    if (rows_.empty()) return;
    if (group_ == nullptr) {
      context_.budget().grow(memory_, leaves_.size() * kLeafFooterBytes, kSortOwner);
      group_ = file_->AppendBufferedRowGroup();
    }
    // These rows stay in the CPU's cache while each column takes its cells.
    constexpr size_t kRowsAtOnce = 64;
    for (size_t first = 0; first < rows_.size(); first += kRowsAtOnce) {
      const std::span some = std::span(rows_).subspan(first, std::min(kRowsAtOnce, rows_.size() - first));
      for (const std::unique_ptr<LeafWriter>& leaf : leaves_) leaf->collect(some);
    }
    context_.pool().for_each(leaves_.size(), context_.pool().size(),
                             [&](size_t c, unsigned) { leaves_[c]->write(*group_->column(static_cast<int>(c))); });
    if (std::cmp_greater(pool_.bytes_allocated(), group_bytes_)) std::exchange(group_, nullptr)->Close();
    if (failure_) std::rethrow_exception(failure_);
    context_.advance(static_cast<double>(rows_.size()), rows_.size());
    rows_.clear();
    batch_.clear();
  }

  Context& context_;
  const uint64_t group_bytes_;
  const uint64_t batch_bytes_;
  Reservation memory_;
  arrow::ProxyMemoryPool pool_{arrow::system_memory_pool()};
  const File output_;
  std::exception_ptr failure_;
  std::unique_ptr<parquet::ParquetFileWriter> file_;
  parquet::RowGroupWriter* group_ = nullptr;
  std::vector<std::unique_ptr<LeafWriter>> leaves_;
  Bytes batch_;  ///< It never outgrows its first capacity, since `rows_` points into it.
  std::vector<const std::byte*> rows_;
};

}  // namespace

uint64_t sort_parquet(Context& context, std::span<const Path> parts, const Path& output) {
  const InStage stage("sql");
  ParquetSchema schema = schema_without_key(context, parts.front());
  RecordSort sort(context);
  const uint64_t rows = make_runs(context, parts, sort);
  context.begin("merging", static_cast<double>(rows));
  RecordWriter writer(context, std::move(schema), output, sort.bytes_per_run());
  sort.merge(context.budget().available() / 2, [&](ByteView record) { writer.add(record); });
  writer.finish();
  return rows;
}

}  // namespace headrace
