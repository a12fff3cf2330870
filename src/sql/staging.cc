#include "sql/staging.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include <charconv>

#include "io/arrow_status.h"
#include "io/columnar/array_memory.h"
#include "io/columnar/arrow_cells.h"
#include "io/probe.h"

namespace headrace::sql {
namespace {

using Array = std::shared_ptr<arrow::Array>;

constexpr uint64_t kRowGroupBytes = 12 * kMiB;
constexpr double kDay = 86400;

/// How a column is written. The first rows only suggest a type, so a later cell may call for a wider form.
enum class Form : uint8_t { kStored, kNull, kBoolean, kInteger, kLongInteger, kFloat, kDate, kTimestamp, kText };

struct Output {
  std::string name;
  Form form = Form::kText;
  FileColumn source;
  size_t decoded = 0;  ///< Its place in the batch.
  size_t kept = 0;     ///< Its place among the kept arrays.

  [[nodiscard]] bool is_decoded() const { return form != Form::kStored && form != Form::kText && form != Form::kNull; }
  [[nodiscard]] bool is_kept() const {
    return form == Form::kStored || form == Form::kText || form == Form::kLongInteger;
  }
};

Form form_of(ColumnType type) {
  using enum Form;
  return std::array{kNull, kBoolean, kInteger, kFloat, kDate, kText, kText, kText, kText}.at(static_cast<size_t>(type));
}

/// The narrowest form, from `form` on, that holds these numbers.
Form widened(Form form, std::span<const double> numbers) {
  for (const double x : numbers) {
    if (!std::isfinite(x)) continue;
    if (form == Form::kBoolean && x != 0 && x != 1) form = Form::kInteger;
    if ((form == Form::kInteger || form == Form::kLongInteger) && x != std::floor(x)) form = Form::kFloat;
    if (form == Form::kInteger && std::abs(x) >= 0x1p53) form = Form::kLongInteger;
    if (form == Form::kLongInteger && std::abs(x) >= 0x1p63) form = Form::kText;
    if (form == Form::kDate && std::fmod(x, kDay) != 0) form = Form::kTimestamp;
  }
  return form;
}

template <class Builder>
Array from_numbers(Builder builder, std::span<const double> numbers, auto convert) {
  check(builder.Reserve(std::ssize(numbers)));
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (std::isfinite(numbers[row])) {
      builder.UnsafeAppend(convert(numbers[row], row));
    } else {
      builder.UnsafeAppendNull();
    }
  }
  return check(builder.Finish());
}

Array number_array(Form form, std::span<const double> numbers, const arrow::Array* texts) {
  switch (form) {
    case Form::kBoolean: return from_numbers(arrow::BooleanBuilder(), numbers, [](double x, size_t) { return x != 0; });
    case Form::kFloat: return from_numbers(arrow::DoubleBuilder(), numbers, [](double x, size_t) { return x; });
    case Form::kDate:
      return from_numbers(arrow::Date32Builder(), numbers,
                          [](double x, size_t) { return static_cast<int32_t>(x / kDay); });
    case Form::kTimestamp:
      return from_numbers(
          arrow::TimestampBuilder(arrow::timestamp(arrow::TimeUnit::MICRO), arrow::system_memory_pool()), numbers,
          [](double x, size_t) {
            return static_cast<int64_t>(std::floor(x)) * 1'000'000 + std::llround((x - std::floor(x)) * 1e6);
          });
    default:
      return from_numbers(arrow::Int64Builder(), numbers, [&](double x, size_t row) {
        auto value = static_cast<int64_t>(x);
        if (std::abs(x) < 0x1p53) return value;
        const std::string text(trim(text_at(*texts, static_cast<int64_t>(row))));
        int64_t exact = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), exact);
        return error == std::errc{} && end == text.data() + text.size() ? exact : value;
      });
  }
}

Array text_array(const arrow::Array& cells, const NullWords& nulls, bool na_is_value) {
  arrow::StringBuilder builder;
  check(builder.Reserve(cells.length()));
  std::string converted;
  for (int64_t row = 0; row < cells.length(); ++row) {
    std::string_view text;
    if (cells.IsValid(row)) {
      text = trim(cells.type_id() == arrow::Type::STRING ? static_cast<const arrow::StringArray&>(cells).GetView(row)
                                                         : std::string_view(converted = text_at(cells, row)));
    }
    check(nulls.has(text) && !(na_is_value && text == "NA") ? builder.AppendNull() : builder.Append(text));
  }
  return check(builder.Finish());
}

/// A Parquet file, whose schema is that of the first batch.
class StagedWriter {
 public:
  explicit StagedWriter(Path path) : path_(std::move(path)) {}

  void write(const arrow::RecordBatch& batch) {
    explaining([&] {
      if (!writer_) {
        stream_ = check(arrow::io::FileOutputStream::Open(path_));
        writer_ =
            check(parquet::arrow::FileWriter::Open(*batch.schema(), arrow::system_memory_pool(), stream_,
                                                   parquet::WriterProperties::Builder()
                                                       .compression(arrow::Compression::SNAPPY)
                                                       ->dictionary_pagesize_limit(64 * kKiB)
                                                       ->build(),
                                                   parquet::ArrowWriterProperties::Builder().store_schema()->build()));
      }
      if (group_bytes_ >= kRowGroupBytes) {
        check(writer_->NewBufferedRowGroup());
        group_bytes_ = 0;
      }
      group_bytes_ += written_bytes(batch);
      check(writer_->WriteRecordBatch(batch));
    });
  }

  [[nodiscard]] bool is_open() const { return writer_ != nullptr; }
  void close() {
    explaining([&] {
      check(writer_->Close());
      check(stream_->Close());
    });
  }

 private:
  static void explaining(const std::function<void()>& body) {
    try {
      body();
    } catch (const ArrowFailure& failure) {
      throw Error(ErrorKind::kResources, "no_scratch_space",
                  formatted("cannot write a copy of a table for SQL: {}", printable(failure.what())),
                  "Pass a --cache-dir on a disk with as much room as the table takes.");
    }
  }

  const Path path_;
  std::shared_ptr<arrow::io::FileOutputStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  uint64_t group_bytes_ = 0;
};

const ColumnPlan* plan_at(const ReadJob& job, const std::vector<uint32_t>& field) {
  const auto found =
      std::ranges::find(job.plans, field, [](const ColumnPlan& plan) -> const auto& { return plan.source.field; });
  return found == job.plans.end() ? nullptr : &*found;
}

}  // namespace

bool keeps_stored_type(const ColumnPlan& plan) {
  const ColumnType stored = plan.source.column.type;
  return plan.is_from_path() || plan.source.field.size() > 1 || plan.target.type == stored ||
         stored == ColumnType::kNull || (stored == ColumnType::kString && plan.target.type == ColumnType::kText);
}

std::string field_name(const FileTable& table, size_t file, const arrow::Schema& stored, int field) {
  // Each field has at least one column, in order, unless it is an empty struct.
  const std::vector<FileColumn>& columns = table.file_columns(file);
  const auto found = std::ranges::lower_bound(columns, static_cast<uint32_t>(field), {},
                                              [](const FileColumn& item) { return item.field[0]; });
  return found != columns.end() && found->field.size() == 1 ? found->column.name : stored.field(field)->name();
}

struct Stager::State {
  State(const FileTable& files, size_t index)
      : table(files), job(files.read_job(index)), nulls(job.options), stored(stored_schema(job)) {}

  void open() {
    reader.reset();
    // A skipped row may be bad in any column, so then all are decoded.
    plans.clear();
    std::ranges::copy_if(job.plans, std::back_inserter(plans),
                         [&](const ColumnPlan& plan) { return job.options.skip_bad_rows && !plan.is_from_path(); });
    std::vector<const FileColumn*> kept;
    for (Output& output : outputs) {
      output.kept = kept.size();
      if (output.is_kept()) kept.push_back(&output.source);
      if (!output.is_decoded()) continue;
      output.decoded = !job.options.skip_bad_rows
                           ? plans.size()
                           : std::ranges::find(plans, output.source.field, [](const ColumnPlan& plan) -> const auto& {
                               return plan.source.field;
                             }) - plans.begin();
      if (output.decoded == plans.size()) plans.push_back(*plan_at(job, output.source.field));
    }
    schema.clear();
    for (const ColumnPlan& plan : plans) schema.push_back(plan.target);
    reader = open_reader({job.context, job.source, job.layout, job.options, plans, kept, nullptr});
  }

  /// Null if a column has had to be widened.
  std::shared_ptr<arrow::RecordBatch> convert(const Batch& batch, const std::vector<Array>& kept) {
    const auto rows = static_cast<int64_t>(batch.rows);
    arrow::FieldVector fields;
    std::vector<Array> arrays;
    bool fits = true;
    for (Output& output : outputs) {
      const Array cells = output.is_kept() && rows > 0 ? kept[output.kept] : nullptr;
      if (output.is_decoded()) {
        const std::span<const double> numbers = batch.columns[output.decoded].numbers;
        const Form form = std::exchange(output.form, widened(output.form, numbers));
        fits &= form == output.form;
        if (fits) arrays.push_back(number_array(form, numbers, cells.get()));
      } else if (!cells) {
        const bool is_stored = output.form == Form::kStored;
        arrays.push_back(check(arrow::MakeArrayOfNull(is_stored                    ? type_at(*stored, output.source)
                                                      : output.form == Form::kText ? arrow::utf8()
                                                                                   : arrow::null(),
                                                      rows)));
      } else {
        arrays.push_back(output.form == Form::kStored ? cells
                                                      : text_array(*cells, nulls, output.source.column.na_is_value));
      }
      if (!fits) continue;
      fields.push_back(arrow::field(output.name, arrays.back()->type()));
      if (!stored && output.source.column.type == ColumnType::kList)
        fields.back() = fields.back()->WithMetadata(
            arrow::key_value_metadata({kJsonTypeKey}, {output.source.positional ? "DOUBLE[]" : "VARCHAR[]"}));
    }
    return fits ? arrow::RecordBatch::Make(arrow::schema(fields), rows, std::move(arrays)) : nullptr;
  }

  /// Returns false if it must start again.
  bool write(size_t partition, const Path& path, StagedNote& note) {
    if (!reader || partition < next_partition) open();
    next_partition = partition + 1;
    StagedWriter writer(path);
    Batch batch(schema);
    const bool exists = reader->start(partition);
    while (exists && reader->read(batch, 4 * batch_rows(job.layout.width))) {
      const auto converted = convert(batch, reader->take_kept());
      if (!converted) return false;
      writer.write(*converted);
      job.context.advance(0, batch.rows);
    }
    if (!writer.is_open()) writer.write(*convert(batch, {}));
    writer.close();
    note = {reader->bad_rows(), !exists || reader->at_end()};
    reader->check_unchanged();
    return true;
  }

  const FileTable& table;
  const ReadJob job;
  const NullWords nulls;
  const std::shared_ptr<arrow::Schema> stored;
  std::vector<Output> outputs;
  std::vector<ColumnPlan> plans;
  Schema schema;
  std::unique_ptr<SourceReader> reader;
  size_t next_partition = 0;
};

Stager::Stager(const FileTable& table, size_t file, const std::set<std::string>& wanted)
    : state_(std::make_unique<State>(table, file)) {
  const ReadJob& job = state_->job;
  std::vector<Output> all;
  for (int f = 0; state_->stored && f < state_->stored->num_fields(); ++f) {
    const ColumnPlan* plan = plan_at(job, {static_cast<uint32_t>(f)});
    all.push_back({field_name(table, file, *state_->stored, f),
                   plan == nullptr || keeps_stored_type(*plan) ? Form::kStored : form_of(plan->target.type),
                   {.column = {.na_is_value = true}, .field = {static_cast<uint32_t>(f)}}});
  }
  for (const FileColumn& column : table.file_columns(file)) {
    const bool is_namespace = job.layout.format >= Format::kLibsvm && column.column.type == ColumnType::kList;
    // A JSON object that is sometimes null would hide its own keys.
    const auto is_member = [&](const FileColumn& other) {
      return other.column.name.starts_with(column.column.name + ".");
    };
    const bool is_object = job.layout.format == Format::kJsonLines && column.column.type == ColumnType::kNull &&
                           std::ranges::any_of(table.file_columns(file), is_member);
    if (state_->stored || column.field[0] == FileColumn::kFromPath || is_namespace || is_object) continue;
    const ColumnPlan* plan = plan_at(job, column.field);
    Output& output =
        all.emplace_back(column.column.name, plan == nullptr ? Form::kText : form_of(plan->target.type), column);
    output.source.column.na_is_value = plan != nullptr && plan->target.na_is_value;
  }
  std::ranges::copy_if(all, std::back_inserter(state_->outputs),
                       [&](const Output& output) { return wanted.empty() || wanted.contains(lower(output.name)); });
  if (state_->outputs.empty()) state_->outputs.push_back(all.at(0));  // The rows must still be counted.
}

Stager::~Stager() = default;

StagedNote Stager::stage(size_t partition, const Path& path) {
  // A partition's forms follow from its own cells, whichever partitions this stager had before.
  std::vector<Form> first;
  for (const Output& output : state_->outputs) first.push_back(output.form);
  StagedNote note;
  bool is_widened = false;
  while (!state_->write(partition, path, note)) is_widened = true;
  for (size_t c = 0; c < first.size(); ++c) state_->outputs[c].form = first[c];
  if (is_widened) state_->reader.reset();
  return note;
}

uint64_t Stager::bytes(const FileTable& table) {
  uint64_t most = 0;
  for (const TableFile& file : table.files()) most = std::max(most, file.reader_bytes);
  return most + kKeptBatchesBytes + 2 * kRowGroupBytes + table.schema().size() * 16 * kKiB;
}

}  // namespace headrace::sql
