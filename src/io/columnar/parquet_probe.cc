// Probes a Parquet file from its footer and its first rows.
#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include "io/arrow_status.h"
#include "io/columnar/array_profile.h"
#include "io/columnar/arrow_cells.h"
#include "io/columnar/arrow_columns.h"
#include "io/columnar/columnar_formats.h"
#include "io/columnar/parquet_batches.h"
#include "io/columnar/parquet_column.h"
#include "io/columnar/parquet_file.h"

namespace headrace {
namespace {

std::shared_ptr<arrow::Schema> schema_of(parquet::arrow::FileReader& reader) {
  std::shared_ptr<arrow::Schema> schema;
  check(reader.GetSchema(&schema));
  return schema;
}

/// Estimates the size of a chunk's values as arrays. With a dictionary, the size of the text is known only if the
/// writer stored it.
uint64_t decoded_bytes(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t values = std::clamp<int64_t>(chunk.num_values(), 0, int64_t{1} << 48);
  const auto sizes = chunk.type() == parquet::Type::BYTE_ARRAY ? chunk.size_statistics() : nullptr;
  const int64_t text = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
  return std::max({chunk.total_uncompressed_size(), values * 4, text});
}

/// Returns what reading a row group may take beyond `side_by_side_bytes`. Writers end a page only every thousand values
/// or so, so long texts and lists can put most of a column chunk into one page, and a dictionary can hide very long
/// rows.
uint64_t long_row_bytes(const parquet::RowGroupMetaData& row_group) {
  constexpr uint64_t kLongValueBytes = 32;
  constexpr uint64_t kPageCopies = 4;
  uint64_t long_chunks = 0;
  uint64_t largest_other = 0;
  for (int c = 0; c < row_group.num_columns(); ++c) {
    const auto chunk = row_group.ColumnChunk(c);
    const bool is_list = row_group.schema()->Column(c)->max_repetition_level() > 0;
    if (!is_list && chunk->type() != parquet::Type::BYTE_ARRAY) continue;
    const auto bytes =
        static_cast<uint64_t>(std::clamp<int64_t>(chunk->total_uncompressed_size(), 0, int64_t{1} << 40));
    if (bytes > kLongValueBytes * row_group.num_rows()) {
      long_chunks += bytes;
    } else {
      largest_other = std::max(largest_other, bytes);
    }
  }
  return kPageCopies * (long_chunks + largest_other);
}

/// Whether a chunk of times that have a zone may have digits below the microsecond, which DuckDB would drop.
bool may_have_zoned_nanoseconds(const parquet::ColumnChunkMetaData& chunk, const parquet::ColumnDescriptor& column) {
  const auto* time = dynamic_cast<const parquet::TimestampLogicalType*>(column.logical_type().get());
  if (time == nullptr || !time->is_adjusted_to_utc() || time->time_unit() != parquet::LogicalType::TimeUnit::NANOS)
    return false;
  const auto range = std::dynamic_pointer_cast<parquet::Int64Statistics>(chunk.statistics());
  return !range || (range->HasMinMax() && (range->min() % 1000 != 0 || range->max() % 1000 != 0));
}

bool is_portable(const parquet::ColumnChunkMetaData& chunk, const parquet::ColumnDescriptor& column) {
  const bool is_float = chunk.type() == parquet::Type::FLOAT || chunk.type() == parquet::Type::DOUBLE;
  const bool splits_other_types =
      !is_float && std::ranges::count(chunk.encodings(), parquet::Encoding::BYTE_STREAM_SPLIT) > 0;
  return !splits_other_types && chunk.compression() != arrow::Compression::LZ4_HADOOP &&
         !may_have_zoned_nanoseconds(chunk, column);
}

/// Whether the chunk's first page has a checksum. A writer gives one to all pages or to none.
bool has_page_checksum(const SourceFile& file, const parquet::ColumnChunkMetaData& chunk) {
  // In Thrift's compact form, a page's header starts with three integer fields, and the checksum is a fourth.
  constexpr uint8_t kNextIntegerField = 0x15;
  constexpr size_t kFieldsBeforeChecksum = 3;
  std::array<uint8_t, 24> header{};
  std::ignore = file.read(first_page(chunk), std::as_writable_bytes(std::span(header)));
  size_t at = 0;
  for (size_t field = 0; field < kFieldsBeforeChecksum && at + 2 < header.size(); ++field) {
    ++at;  // Skips the field's tag. Its value is a varint, whose last byte is below 0x80.
    while (at + 2 < header.size() && header.at(at) >= 0x80) ++at;
    ++at;
  }
  return header.at(at) == kNextIntegerField;
}

struct ChunkRange {
  std::string min;
  std::string max;
};

/// Returns the minimum and maximum of a chunk of text or numbers, as text, if the writer stored them.
std::optional<ChunkRange> range_of(const parquet::ColumnChunkMetaData& chunk) {
  const std::shared_ptr<parquet::Statistics> statistics = chunk.statistics();
  if (!statistics || !statistics->HasMinMax()) return std::nullopt;
  const auto as_numerals = [](const auto& range) {
    return ChunkRange{formatted("{}", range.min()), formatted("{}", range.max())};
  };
  if (chunk.type() == parquet::Type::INT32)
    return as_numerals(static_cast<const parquet::Int32Statistics&>(*statistics));
  if (chunk.type() == parquet::Type::INT64)
    return as_numerals(static_cast<const parquet::Int64Statistics&>(*statistics));
  if (chunk.type() == parquet::Type::FLOAT)
    return as_numerals(static_cast<const parquet::FloatStatistics&>(*statistics));
  if (chunk.type() == parquet::Type::DOUBLE)
    return as_numerals(static_cast<const parquet::DoubleStatistics&>(*statistics));
  return ChunkRange{statistics->EncodeMin(), statistics->EncodeMax()};
}

/// Marks the numeric columns that were written as categoricals. Arrow reads them back as plain numbers, but the schema
/// that the writer stored still shows it.
void note_categoricals(const parquet::FileMetaData& metadata, FileLayout& layout) {
  const auto& pairs = metadata.key_value_metadata();
  if (!pairs || !pairs->Contains("ARROW:schema")) return;
  const auto bytes = arrow::util::base64_decode(check(pairs->Get("ARROW:schema")));
  arrow::io::BufferReader input(arrow::Buffer::FromString(check(bytes)));
  arrow::ipc::DictionaryMemo dictionaries;
  const std::shared_ptr<arrow::Schema> written = check(arrow::ipc::ReadSchema(&input, &dictionaries));
  for (FileColumn& item : layout.columns) {
    const std::shared_ptr<arrow::Field> field = written->GetFieldByName(item.column.name);
    item.role.is_categorical = field && declares_categories(*field->type());
  }
}

/// Runs ArrayProfiles over the first rows, one column at a time. The statistics let it skip most text columns.
void profile_first_rows(const SourceFile& file, const ReadOptions& options, parquet::arrow::FileReader& reader,
                        const arrow::Schema& schema, FileLayout& layout) {
  constexpr int64_t kRowsAtATime = 512;
  const auto metadata = reader.parquet_reader()->metadata();
  ArrayProfiles profiles(options, schema, layout);
  for (const size_t c : profiles.open_columns()) {
    const FileColumn& column = layout.columns[c];
    std::vector<int> leaves;
    add_leaves(reader, column, leaves);
    const auto chunk = metadata->RowGroup(0)->ColumnChunk(leaves.at(0));
    const auto range = range_of(*chunk);
    const auto needs_a_look = [&] {
      const int64_t present = std::max<int64_t>(chunk->statistics()->num_values(), 1);
      const double mean_bytes = static_cast<double>(decoded_bytes(*chunk)) / static_cast<double>(present);
      return profiles.may_be_retyped(c, range->min, range->max) ||
             (column.column.type == ColumnType::kString &&
              ArrayProfiles::may_be_free_text(range->min, range->max, mean_bytes));
    };
    if (column.column.type != ColumnType::kList && range && !needs_a_look()) {
      profiles.pass_over(c);
      continue;
    }
    for (int g = 0; g < metadata->num_row_groups() && profiles.is_open(c); ++g) {
      ParquetBatches batches(file, reader, g, leaves, 0, kRowsAtATime);
      ArrowCursor cursor([&] { return batches.next(); }, {&column}, ArrowCursor::Structs::kOnlyTheColumns);
      while (profiles.is_open(c) && cursor.advance(SIZE_MAX) > 0) profiles.add(c, *cursor.column(column));
    }
  }
  profiles.conclude();
}

}  // namespace

void probe_parquet(const SourceFile& file, const ReadOptions& options, FileLayout& layout) {
  const uint64_t footer_bytes = parquet_metadata_bytes(file);
  const auto reader = open_parquet_file(file, footer_bytes);
  const auto metadata = reader->parquet_reader()->metadata();
  const std::shared_ptr<arrow::Schema> schema = schema_of(*reader);
  layout.columns = columns_of(*schema);
  layout.is_portable = !has_unportable_type(arrow::StructType(schema->fields()));
  uint64_t rows = 0;
  uint64_t bytes = 0;
  for (int g = 0; g < metadata->num_row_groups(); ++g) {
    const auto group = metadata->RowGroup(g);
    expect_intact(group->num_rows() >= 0 && group->num_rows() < int64_t{1} << 40, "a row group's size is impossible");
    rows += group->num_rows();
    for (int c = 0; c < group->num_columns(); ++c) {
      const auto chunk = group->ColumnChunk(c);
      const uint64_t chunk_bytes = decoded_bytes(*chunk);
      layout.is_portable &= is_portable(*chunk, *metadata->schema()->Column(c));
      bytes += chunk_bytes;
      layout.has_long_values |= chunk_bytes > std::max<uint64_t>(32 * kMiB, 4 * kKiB * group->num_rows());
    }
    layout.reader_bytes = std::max(layout.reader_bytes, side_by_side_bytes(file, *group));
    layout.long_row_bytes = std::max(layout.long_row_bytes, long_row_bytes(*group));
  }
  const size_t step = partition_rows(layout.columns.size());
  layout.has_rows = rows > 0;
  layout.likely_rows = rows;
  layout.partitions = (rows + step - 1) / step;
  layout.row_bytes = bytes / std::max<uint64_t>(rows, 1) + 1;
  layout.reader_bytes += footer_bytes + kMiB;
  layout.metadata_bytes = footer_bytes;
  if (!layout.has_rows || metadata->num_columns() == 0) return;
  layout.has_page_checksums = has_page_checksum(file, *metadata->RowGroup(0)->ColumnChunk(0));
  note_categoricals(*metadata, layout);
  // The first rows may already be too long for the budget, and the advice must then cover reading all of them.
  file.memory().expect(layout.reader_bytes + layout.long_row_bytes);
  profile_first_rows(file, options, *reader, *schema, layout);
}

std::pair<std::shared_ptr<arrow::Schema>, uint64_t> parquet_outline(const SourceFile& file) {
  const auto reader = open_parquet_file(file);
  const auto metadata = reader->parquet_reader()->metadata();
  uint64_t rows = 0;  // Some writers get the file's own count wrong.
  for (int g = 0; g < metadata->num_row_groups(); ++g) rows += metadata->RowGroup(g)->num_rows();
  return {schema_of(*reader), rows};
}

void verify_parquet_pages(const SourceFile& file) {
  const auto reader = open_parquet_file(file, parquet_metadata_bytes(file));
  const auto metadata = reader->parquet_reader()->metadata();
  for (int g = 0; g < metadata->num_row_groups(); ++g) {
    const auto group = metadata->RowGroup(g);
    for (int c = 0; c < group->num_columns(); ++c)
      verify_pages(file, *metadata->schema()->Column(c), *group->ColumnChunk(c));
  }
}

}  // namespace headrace
