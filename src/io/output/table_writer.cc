#include "io/output/table_writer.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/writer.h>

#include "io/arrow_output.h"
#include "io/arrow_status.h"
#include "io/columnar/array_memory.h"
#include "io/columnar/arrow_values.h"
#include "io/source/file_names.h"
#include "values/cell_converter.h"

namespace headrace {
namespace {

constexpr uint64_t kRowGroupBytes = 8 * kMiB;
/// What an open column holds beside its values, and what the footer holds for it in each row group.
constexpr uint64_t kColumnBytes = 12 * kKiB;
constexpr uint64_t kChunkFooterBytes = 2 * kKiB;
constexpr size_t kMaxStatisticBytes = 64;
/// The limit for all columns' dictionaries together. Their hash tables are up to 32 times as large, and never below 64
/// KiB each.
constexpr uint64_t kDictionaryBytes = 256 * kKiB;
constexpr size_t kMaxDictionaries = 128;

/// The footer stays in memory until the end. Row groups grow with it, so that the footer grows only as the square root
/// of the file's size.
uint64_t row_group_bytes(uint64_t footer_bytes) { return std::max(kRowGroupBytes, footer_bytes / 3); }

uint64_t parquet_writer_bytes(size_t columns, uint64_t footer_bytes) {
  // Values are copied twice on their way to a page.
  return 3 * row_group_bytes(footer_bytes) + columns * kColumnBytes + footer_bytes;
}

/// Parses an array's cells as numbers of `Type`. Returns null if some cell is not exactly such a number.
template <class Type>
std::shared_ptr<arrow::Array> parse_all(const arrow::Array& array) {
  static const NullWords kNulls{ReadOptions()};
  arrow::NumericBuilder<Type> builder;
  check(builder.Reserve(array.length()));
  for (int64_t row = 0; row < array.length(); ++row) {
    const std::string text = array.IsNull(row) ? "" : text_at(array, row);
    if (kNulls.has(text)) {
      builder.UnsafeAppendNull();
      continue;
    }
    using Number = Type::c_type;
    const std::optional<Number> value = parse_as<Number>(text);
    const bool rounds =
        std::is_floating_point_v<Number> && text.size() > 15 && text.find_first_of(".eE") == std::string::npos;
    if (!value || has_leading_zero(text) || rounds) return nullptr;
    builder.UnsafeAppend(*value);
  }
  return check(builder.Finish());
}

std::shared_ptr<arrow::Array> convert(const std::shared_ptr<arrow::Array>& array,
                                      const std::shared_ptr<arrow::DataType>& type) {
  if (array->type()->Equals(type)) return array;
  if (array->null_count() == array->length()) return check(arrow::MakeArrayOfNull(type, array->length()));
  if (type->id() == arrow::Type::INT64) return parse_all<arrow::Int64Type>(*array);
  if (type->id() == arrow::Type::DOUBLE) return parse_all<arrow::DoubleType>(*array);
  if (type->id() != arrow::Type::STRING) return nullptr;
  arrow::StringBuilder builder;
  for (int64_t row = 0; row < array->length(); ++row)
    check(array->IsNull(row) ? builder.AppendNull() : builder.Append(text_at(*array, row)));
  return check(builder.Finish());
}

}  // namespace

bool TableWriter::is_parquet(const std::string& location) {
  const std::string name = lower(display_name(location));
  const std::string ending = format_ending(name);
  if (name.ends_with(".parquet") || name.ends_with(".pq")) return true;
  const bool plain_or_known = name.ends_with(ending) || name.ends_with(".gz") || name.ends_with(".zst");
  if (location == "-" || ((ending == "csv" || ending == "tsv" || ending == "txt") && plain_or_known)) return false;
  throw Error(ErrorKind::kUsage, "bad_output",
              formatted("[-o]: cannot tell the format of {} from its name"_msg, quote(display_name(location))),
              "End it in .parquet, .csv or .tsv. The last two may be followed by .gz or .zst.");
}

TableWriter::TableWriter(Context& context, const std::string& location, std::shared_ptr<arrow::Schema> schema,
                         bool raw_csv)
    : context_(context),
      location_(display_name(location)),
      schema_(std::move(schema)),
      destination_(context, location),
      csv_(format_ending(location_) == "tsv" ? '\t' : ',', raw_csv) {
  if (!is_parquet(location)) {
    std::string header;
    csv_.append_header(*schema_, header);
    destination_.append(compressed(std::move(header)));
    return;
  }
  const size_t columns = schema_->num_fields();
  memory_ = context.budget().reserve(parquet_writer_bytes(columns, 0), "writing the rows");
  parquet::WriterProperties::Builder properties;
  properties.memory_pool(arrow::system_memory_pool())->compression(arrow::Compression::SNAPPY);
  properties.disable_write_page_index()->max_statistics_size(kMaxStatisticBytes);  // Both would swell the footer.
  size_t dictionaries = 0;
  for (const auto& field : schema_->fields()) {
    // Scores are all different, and neither a dictionary nor compression shrinks them.
    if (field->type()->id() == arrow::Type::DOUBLE) {
      properties.disable_dictionary(field->name())->compression(field->name(), arrow::Compression::UNCOMPRESSED);
    } else {
      ++dictionaries;
    }
  }
  if (dictionaries > kMaxDictionaries) properties.disable_dictionary();
  properties.dictionary_pagesize_limit(static_cast<int64_t>(kDictionaryBytes / std::max<size_t>(dictionaries, 1)));
  const auto stream =
      std::make_shared<AppendingStream>([this](ByteView bytes) { destination_.append(bytes); }, failure_);
  parquet_ = check(parquet::arrow::FileWriter::Open(*schema_, arrow::system_memory_pool(), stream, properties.build(),
                                                    parquet::ArrowWriterProperties::Builder().store_schema()->build()));
}

TableWriter::TableWriter(Context& context, const InMemory& caller, std::shared_ptr<arrow::Schema> schema)
    : context_(context),
      schema_(std::move(schema)),
      destination_(context, "-"),
      csv_(',', true),
      returned_(std::in_place, context, caller, schema_) {}

TableWriter::~TableWriter() = default;

TableWriter::Piece TableWriter::encode(std::vector<std::shared_ptr<arrow::Array>> columns) const {
  const int64_t rows = columns.at(0)->length();
  const bool is_typed = parquet_ || returned_;
  arrow::FieldVector fields = schema_->fields();
  for (size_t c = 0; c < columns.size(); ++c) {
    if (is_typed) columns[c] = convert(columns[c], fields[c]->type());
    if (!columns[c]) throw NeedsText(static_cast<int>(c));
    if (!is_typed) fields[c] = fields[c]->WithType(columns[c]->type());
  }
  const auto batch = arrow::RecordBatch::Make(is_typed ? schema_ : arrow::schema(fields), rows, std::move(columns));
  if (parquet_) return {batch, "", written_bytes(*batch)};
  if (returned_) return {batch, "", static_cast<uint64_t>(arrow::util::TotalBufferSize(*batch))};
  std::string text;
  csv_.append_rows(*batch, text);
  text = compressed(std::move(text));
  const uint64_t bytes = text.capacity();
  return {nullptr, std::move(text), bytes};
}

// Each piece is compressed separately, so that threads share the work. Both gzip and zstd allow concatenated members.
std::string TableWriter::compressed(std::string text) const {
  const std::string name = lower(location_);
  if (!name.ends_with(".gz") && !name.ends_with(".zst")) return text;
  const auto codec =
      check(arrow::util::Codec::Create(name.ends_with(".gz") ? arrow::Compression::GZIP : arrow::Compression::ZSTD, 3));
  const auto* input = reinterpret_cast<const uint8_t*>(text.data());
  std::string output(codec->MaxCompressedLen(std::ssize(text), input), '\0');
  output.resize(
      check(codec->Compress(std::ssize(text), input, std::ssize(output), reinterpret_cast<uint8_t*>(output.data()))));
  return output;
}

void TableWriter::start_row_group() {
  // The memory is reserved first, so that a refusal leaves the writer unchanged.
  const uint64_t footer_bytes = footer_bytes_ + schema_->num_fields() * kChunkFooterBytes;
  const uint64_t more = parquet_writer_bytes(schema_->num_fields(), footer_bytes) - memory_.bytes();
  if (!context_.budget().try_grow(memory_, more))
    context_.expect_room(3 * row_group_bytes(footer_bytes), "writing " + location_);
  check(parquet_->NewBufferedRowGroup());
  group_bytes_ = 0;
  footer_bytes_ = footer_bytes;
  // The footer's small allocations keep the holes that each row group leaves in the heap from being freed.
  context_.make_room(memory_.bytes() + kRowGroupBytes);
}

void TableWriter::write(const Piece& piece) {
  if (returned_) {
    returned_->add(piece.batch);
    return;
  }
  if (!parquet_) {
    destination_.append(piece.text);
    return;
  }
  if (group_bytes_ >= row_group_bytes(footer_bytes_)) start_row_group();
  group_bytes_ += piece.bytes;
  check(parquet_->WriteRecordBatch(*piece.batch));
  if (failure_) std::rethrow_exception(failure_);
}

void TableWriter::commit() {
  if (returned_) return returned_->commit();
  if (parquet_) check(parquet_->Close());
  if (failure_) std::rethrow_exception(failure_);
  destination_.commit();
  if (csv_.escaped() == 0) return;
  context_.warn("formula_escaped",
                formatted("in {}, an apostrophe was put before {} that a spreadsheet would run as a formula. "
                          "To write text exactly, pass [--raw-csv=true] or write Parquet."_msg,
                          location_, plural(csv_.escaped(), "cell")));
}

}  // namespace headrace
