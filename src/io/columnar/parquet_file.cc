#include "io/columnar/parquet_file.h"

#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include "io/arrow_status.h"
#include "io/columnar/parquet_column.h"

namespace headrace {
namespace {

/// Room for columns that are both decoded and kept, and so read twice.
constexpr uint64_t kReadTwiceBytes = 8 * kMiB;

void add_field_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_field_leaves(child, leaves);
}

}  // namespace

uint64_t parquet_metadata_bytes(const SourceFile& file) {
  constexpr uint64_t kFooterExpansion = 12;  // Parsed metadata is about this many times its stored size.
  uint32_t footer = 0;
  const uint64_t size = file.source().size();
  if (size > 12) std::ignore = file.read(size - 8, std::as_writable_bytes(std::span(&footer, 1)));
  return footer > size ? 0 : footer * kFooterExpansion;  // Opening a damaged file will say what is wrong.
}

std::unique_ptr<parquet::arrow::FileReader> open_parquet_file(const SourceFile& file, uint64_t metadata_bytes) {
  file.memory().hold(ReadMemory::Use::kMetadata, metadata_bytes);
  parquet::ReaderProperties properties(file.memory().page_pool());
  properties.enable_buffered_stream();
  properties.set_buffer_size(static_cast<int64_t>(std::min(file.read_size(), kMiB)));
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_arrow_extensions_enabled(true);                       // For UUIDs.
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // Nanoseconds end in 2262.
  return check(parquet::arrow::FileReader::Make(
      file.memory().array_pool(), parquet::ParquetFileReader::Open(file.as_arrow(), properties), arrow_properties));
}

void add_leaves(const parquet::arrow::FileReader& reader, const FileColumn& column, std::vector<int>& leaves) {
  const parquet::arrow::SchemaField* member = &reader.manifest().schema_fields.at(column.field[0]);
  for (const uint32_t child : std::span(column.field).subspan(1)) member = &member->children.at(child);
  add_field_leaves(*member, leaves);
}

uint64_t side_by_side_bytes(const SourceFile& file, const parquet::RowGroupMetaData& row_group) {
  uint64_t all = 0;
  uint64_t largest = 0;
  for (int c = 0; c < row_group.num_columns(); ++c) {
    const uint64_t needed = decoding_bytes(file, *row_group.ColumnChunk(c));
    all += needed;
    largest = std::max(largest, needed);
  }
  return std::min(all + std::min(all, kReadTwiceBytes), std::max(kSideBySideBytes, largest));
}

}  // namespace headrace
