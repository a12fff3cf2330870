#include "sql/staging.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include "io/arrow_status.h"
#include "io/columnar/array_memory.h"
#include "io/columnar/arrow_columns.h"
#include "io/columnar/arrow_values.h"
#include "io/probe.h"
#include "sql/staged_arrays.h"

namespace headrace::sql {
namespace {

using Array = std::shared_ptr<arrow::Array>;

constexpr uint64_t kRowGroupBytes = 12 * kMiB;

/// A column of the staged file.
struct Output {
  std::string name;
  StagedType staged_type = StagedType::kText;
  FileColumn source;
  size_t decoded = 0;  ///< The column's index in the decoded batch.
  size_t kept = 0;     ///< The column's index among the arrays that the reader keeps undecoded.

  [[nodiscard]] bool is_stored() const {
    return staged_type == StagedType::kStored || staged_type == StagedType::kStoredWithoutZone;
  }
  [[nodiscard]] bool is_decoded() const {
    return !is_stored() && staged_type != StagedType::kText && staged_type != StagedType::kNull &&
           staged_type != StagedType::kDateNumber;
  }
  [[nodiscard]] bool is_kept() const {
    const bool needs_digits = staged_type == StagedType::kLongInteger || staged_type == StagedType::kTimestamp ||
                              staged_type == StagedType::kNanoseconds;
    return needs_digits || (!is_decoded() && staged_type != StagedType::kNull);
  }
};

/// Writes a Parquet file, whose schema is that of the first batch.
class StagedWriter {
 public:
  StagedWriter(FileStore& store, Path path) : store_(store), path_(std::move(path)) {}

  void write(const arrow::RecordBatch& batch) {
    with_file_errors([&] {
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
    with_file_errors([&] {
      check(writer_->Close());
      check(stream_->Close());
    });
  }

 private:
  void with_file_errors(const std::function<void()>& body) {
    try {
      body();
    } catch (const ArrowUnsupported& failure) {
      throw Error(ErrorKind::kData, "unsupported_type",
                  formatted("a table has a column of a type that SQL cannot be given: {}", printable(failure.what())),
                  "Cast that column to a plainer type, or leave it out of the table.");
    } catch (const ArrowFailure& failure) {
      throw store_.out_of_space(formatted("cannot write a copy of a table for SQL: {}", printable(failure.what())),
                                "the whole table.");
    }
  }

  FileStore& store_;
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

StagedType staged_type_for(const ColumnPlan& plan) {
  const bool holds_date_numbers = plan.source.rules.numbers_are_dates && plan.sql_type <= ColumnType::kFloat;
  return holds_date_numbers ? StagedType::kDateNumber : staged_type_of(plan.sql_type);
}

/// Undoes the conversions that are meant for learning, so that SQL sees times in UTC and numbers as numbers.
void forget_role(ColumnPlan& plan) {
  CellRules& rules = plan.source.rules;
  if (plan.target.type == ColumnType::kTime && plan.sql_type <= ColumnType::kFloat && !rules.numbers_are_dates)
    plan.target.type = plan.sql_type;
  rules.is_local = false;
}

const char* json_list_type(const FileColumn& list) {
  if (list.item_type == ColumnType::kFloat) return "DOUBLE[]";
  return list.item_type == ColumnType::kInteger ? "BIGINT[]" : "VARCHAR[]";
}

}  // namespace

bool keeps_stored_type(const ColumnPlan& plan) {
  const ColumnType stored = plan.source.type_as_stored();
  return plan.source.field.size() > 1 || plan.sql_type == stored || stored == ColumnType::kNull ||
         (stored == ColumnType::kString && plan.sql_type == ColumnType::kText);
}

std::string field_name(const FileTable& table, size_t file, const arrow::Schema& stored, int field) {
  // Each field has at least one column, in order, unless it is an empty struct.
  const std::vector<FileColumn>& columns = table.file_columns(file);
  const auto found = std::ranges::lower_bound(columns, static_cast<uint32_t>(field), {},
                                              [](const FileColumn& item) { return item.field[0]; });
  return found != columns.end() && found->field.size() == 1 ? found->column.name : stored.field(field)->name();
}

struct Stager::State {
  State(FileStore& file_store, const FileTable& files, size_t index)
      : store(file_store), table(files), job(files.read_job(index)), nulls(job.options), stored(stored_schema(job)) {}

  void open() {
    reader.reset();
    // A bad cell in any column makes the reader skip its row, so with skip_bad_rows all columns are decoded.
    plans.clear();
    std::ranges::copy_if(job.plans, std::back_inserter(plans),
                         [&](const ColumnPlan& plan) { return job.options.skip_bad_rows && !plan.is_from_path(); });
    std::vector<const FileColumn*> kept;
    for (Output& output : outputs) {
      output.kept = kept.size();
      if (output.is_kept()) kept.push_back(&output.source);
      if (!output.is_decoded()) continue;
      output.decoded = plans.size();
      if (job.options.skip_bad_rows) {
        const auto field_of = [](const ColumnPlan& plan) -> const auto& { return plan.source.field; };
        output.decoded = std::ranges::find(plans, output.source.field, field_of) - plans.begin();
      }
      if (output.decoded == plans.size()) plans.push_back(*plan_at(job, output.source.field));
    }
    std::ranges::for_each(plans, forget_role);
    schema.clear();
    for (const ColumnPlan& plan : plans) schema.push_back(plan.target);
    reader = open_reader({job.context, job.source, job.layout, job.options, plans, kept, nullptr});
  }

  /// `cells` is null if there are no rows, or the column has no values.
  [[nodiscard]] Array undecoded_array(const Output& output, Array cells, int64_t rows) const {
    if (output.staged_type == StagedType::kNull) return check(arrow::MakeArrayOfNull(arrow::null(), rows));
    if (!cells)
      cells = check(arrow::MakeArrayOfNull(output.is_stored() ? type_at(*stored, output.source) : arrow::utf8(), rows));
    if (output.is_stored()) return stored_array(output.staged_type, cells);
    return output.staged_type == StagedType::kDateNumber ? date_number_array(*cells)
                                                         : text_array(*cells, nulls, output.source.rules.value_words);
  }

  /// Converts a batch to Arrow. Returns null if a column had to be widened.
  std::shared_ptr<arrow::RecordBatch> convert(const Batch& batch, const std::vector<Array>& kept) {
    const auto rows = static_cast<int64_t>(batch.rows);
    arrow::FieldVector fields;
    std::vector<Array> arrays;
    bool fits = true;
    for (Output& output : outputs) {
      const Array cells = output.is_kept() && rows > 0 ? kept[output.kept] : nullptr;
      const std::span<const double> numbers = output.is_decoded()
                                                  ? std::span<const double>(batch.columns[output.decoded].numbers)
                                                  : std::span<const double>();
      const StagedType staged_type =
          std::exchange(output.staged_type, widened(output.staged_type, numbers, cells.get()));
      fits &= staged_type == output.staged_type;
      if (!fits) continue;
      arrays.push_back(output.is_decoded() ? number_array(staged_type, numbers, cells.get())
                                           : undecoded_array(output, cells, rows));
      fields.push_back(arrow::field(output.name, arrays.back()->type()));
      if (!stored && output.source.column.type == ColumnType::kList)
        fields.back() =
            fields.back()->WithMetadata(arrow::key_value_metadata({kJsonTypeKey}, {json_list_type(output.source)}));
    }
    return fits ? arrow::RecordBatch::Make(arrow::schema(fields), rows, std::move(arrays)) : nullptr;
  }

  /// Stages one partition. Returns false if a column was widened, in which case the caller must start again.
  bool write(size_t partition, const Path& path, StagedNote& note) {
    if (!reader || partition < next_partition) open();
    next_partition = partition + 1;
    StagedWriter writer(store, path);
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

  FileStore& store;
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

Stager::Stager(FileStore& store, const FileTable& table, size_t file, const std::set<std::string>& wanted)
    : state_(std::make_unique<State>(store, table, file)) {
  const ReadJob& job = state_->job;
  std::vector<Output> all;
  for (int f = 0; state_->stored && f < state_->stored->num_fields(); ++f) {
    const ColumnPlan* plan = plan_at(job, {static_cast<uint32_t>(f)});
    all.push_back(
        {field_name(table, file, *state_->stored, f),
         plan == nullptr || keeps_stored_type(*plan) ? StagedType::kStored : staged_type_of(plan->sql_type),
         {.field = {static_cast<uint32_t>(f)}, .rules = {job.options.nulls ? NullWordSet{0} : kAllNullWords}}});
  }
  for (const FileColumn& column : table.file_columns(file)) {
    // A JSON object that is sometimes null would hide its own keys.
    const auto is_member = [&](const FileColumn& other) {
      return other.column.name.starts_with(column.column.name + ".");
    };
    const bool is_object = job.layout.format == Format::kJson && column.column.type == ColumnType::kNull &&
                           std::ranges::any_of(table.file_columns(file), is_member);
    if (state_->stored || column.is_from_path() || column.is_namespace || is_object) continue;
    const ColumnPlan* plan = plan_at(job, column.field);
    Output& output =
        all.emplace_back(column.column.name, plan == nullptr ? StagedType::kText : staged_type_for(*plan), column);
    output.source.rules.value_words = plan != nullptr ? plan->source.rules.value_words : 0;
  }
  std::ranges::copy_if(all, std::back_inserter(state_->outputs),
                       [&](const Output& output) { return wanted.empty() || wanted.contains(lower(output.name)); });
  if (state_->outputs.empty()) state_->outputs.push_back(all.at(0));  // The rows must still be counted.
}

Stager::~Stager() = default;

StagedNote Stager::stage(size_t partition, const Path& path) {
  // The staged types are restored afterwards, so that a partition's staged types never depend on the partitions staged
  // before it.
  std::vector<StagedType> first;
  for (const Output& output : state_->outputs) first.push_back(output.staged_type);
  StagedNote note;
  bool is_widened = false;
  while (!state_->write(partition, path, note)) is_widened = true;
  for (size_t c = 0; c < first.size(); ++c) state_->outputs[c].staged_type = first[c];
  if (is_widened) state_->reader.reset();
  return note;
}

uint64_t Stager::bytes(const FileTable& table) {
  uint64_t reader_bytes = 0;
  for (const TableFile& file : table.files()) reader_bytes = std::max(reader_bytes, file.reader_bytes);
  return reader_bytes + kKeptBatchesBytes + 2 * kRowGroupBytes + table.schema().size() * 16 * kKiB;
}

}  // namespace headrace::sql
