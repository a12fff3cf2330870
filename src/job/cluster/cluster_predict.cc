#include "job/cluster/cluster_predict.h"

#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "io/arrow_status.h"
#include "io/source/file_names.h"
#include "job/cluster/cluster_input.h"
#include "job/prediction_columns.h"
#include "job/training/test_set.h"
#include "runtime/output_folder.h"

namespace headrace {
namespace {

/// Small files are grouped until a task has about this many cells.
constexpr uint64_t kCellsPerTask = 1U << 23;

/// The input that all prediction tasks of a job share.
struct Orders {
  SentModel model;
  std::vector<std::string> keep;
  Bytes kept_schema;
  ExtraOutputs extras;
  bool is_typed = false;
  RowChoice rows = RowChoice::kAll;
  uint64_t max_priority = UINT64_MAX;  ///< As for DriftSample.

  void fields(auto& archive) { archive(model, keep, kept_schema, extras, is_typed, rows, max_priority); }
};

/// The result of one prediction task.
struct Predicted {
  uint64_t rows = 0;
  std::string bad_rows;
  uint64_t bad_row_count = 0;
  Bytes stream;  ///< The rows in Arrow's IPC format, unless the worker wrote them to a file.
  RowSample sample;

  void fields(auto& archive) { archive(rows, bad_rows, bad_row_count, stream, sample); }
};

Bytes encode(arrow::RecordBatchReader& rows) {
  const auto sink = check(arrow::io::BufferOutputStream::Create(4096, arrow::system_memory_pool()));
  const auto writer = check(arrow::ipc::MakeStreamWriter(sink, rows.schema()));
  while (const auto batch = check(rows.Next())) check(writer->WriteRecordBatch(*batch));
  check(writer->Close());
  const auto buffer = check(sink->Finish());
  return {buffer->span_as<std::byte>().begin(), buffer->span_as<std::byte>().end()};
}

Bytes encode(const arrow::FieldVector& fields) {
  return encode(*check(arrow::RecordBatchReader::Make({}, arrow::schema(fields))));
}

/// Returns a reader that points into `bytes`, which must outlive it.
std::shared_ptr<arrow::RecordBatchReader> decode(ByteView bytes) {
  const auto buffer = std::make_shared<arrow::Buffer>(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return check(arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<arrow::io::BufferReader>(buffer)));
}

std::vector<ReadTask> reads_of(const Table& table, const ShardTask& task) {
  if (task.partitions.empty()) return read_tasks(table, task.units);
  return {{task.partitions.front().file, task.partitions.front().index, task.partitions.back().index + 1}};
}

}  // namespace

ClusterPrediction::ClusterPrediction(Job& job, const FileTable& table, Executor* split, const Model& model,
                                     const PredictOptions& options, DriftSample& sample)
    : context_(job.context),
      workers_(job.workers.value()),
      table_(table),
      split_(dynamic_cast<ClusterExecutor*>(split)),
      model_(model),
      options_(options),
      sample_(sample) {}

bool ClusterPrediction::is_folder(const std::string& output) {
  std::error_code ignored;
  return !output.empty() && output != "-" &&
         (format_ending(display_name(output)).empty() || std::filesystem::is_directory(output, ignored));
}

arrow::FieldVector ClusterPrediction::kept_fields(bool guesses) const {
  if (options_.keep.empty() || table_.files().empty() || std::ranges::none_of(table_.files(), &TableFile::is_derived))
    return table_.kept_fields(options_.keep, guesses);
  arrow::FieldVector fields;
  const auto take = [&](ByteView bytes) { fields = decode(bytes)->schema()->fields(); };
  const ShardTask first{.units = {{0, Unit::kWholeFile}}};
  workers_.run({kKeptFieldsWork,
                Round::Order::kEach,
                table_.description(),
                serialise(options_.keep),
                {first.on(table_, probing_workers(workers_, 1)[0])},
                take});
  return fields;
}

std::vector<PlacedTask> ClusterPrediction::tasks() const {
  if (split_ != nullptr) return split_->shards().by_unit();
  std::vector<PlacedTask> tasks;
  if (table_.files().empty()) return tasks;
  const std::vector<std::string> makers = probing_workers(workers_, table_.files().size());
  uint64_t cells = kCellsPerTask;
  for (const Unit& unit : units_of(table_)) {
    const TableFile& file = table_.files()[unit.file];
    if (cells >= kCellsPerTask || file.is_derived) {
      tasks.push_back({file.is_derived ? makers[unit.file] : "", ShardTask()});
      cells = 0;
    }
    tasks.back().task.units.push_back(unit);
    cells += file.likely_rows * file.columns->width / std::max<size_t>(file.partitions, 1);
  }
  return tasks;
}

uint64_t ClusterPrediction::run(bool is_typed, const std::function<std::string(size_t)>& path_of, const Taker& take,
                                BadRowsFile& bad_rows) {
  const Reservation memory = context_.budget().reserve(3 * model_.bytes(), "sending the model");
  const bool takes_all_rows = options_.rows == RowChoice::kAll && options_.query.where.empty();
  const Orders orders{SentModel(model_),
                      options_.keep,
                      encode(kept_fields(false)),
                      extra_outputs(options_),
                      is_typed,
                      options_.rows,
                      takes_all_rows ? sample_.sufficient_priority() : UINT64_MAX};
  Round round{kPredictWork, Round::Order::kEach, table_.description(), serialise(orders)};
  for (auto& [worker, task] : tasks()) {
    if (path_of) task.output = path_of(round.tasks.size());
    round.tasks.push_back(task.on(table_, worker));
  }
  uint64_t rows = 0;
  round.take = [&](ByteView bytes) {
    const Reservation piece_memory = context_.budget().reserve(3 * bytes.size(), "a worker's predictions");
    const auto piece = deserialise<Predicted>(bytes);
    rows += piece.rows;
    sample_.merge(piece.sample);
    bad_rows.append(piece.bad_rows, piece.bad_row_count);
    context_.advance(0, piece.rows);
    if (path_of) return;
    const auto reader = decode(piece.stream);
    while (const auto batch = check(reader->Next()))
      take(check(batch->CopyTo(arrow::default_cpu_memory_manager()))->columns());
  };
  context_.begin("predicting", 1);
  workers_.run(round, 1);
  return rows;
}

uint64_t ClusterPrediction::write(TableWriter& writer, bool is_typed, BadRowsFile& bad_rows) {
  return run(
      is_typed, {}, [&](RowOutput::Arrays columns) { writer.write(writer.encode(std::move(columns))); }, bad_rows);
}

uint64_t ClusterPrediction::write_folder(BadRowsFile& bad_rows) {
  const std::string& output = options_.output;
  const auto name_of = [](size_t task) { return formatted("part-{:06}.parquet", task); };
  if (is_url(output)) {
    check_remote_folder_is_empty(context_, output);
    return run(true, [&](size_t task) { return url_in_folder(output, name_of(task)); }, {}, bad_rows);
  }
  OutputFolder folder(output);
  const uint64_t rows = run(true, [&](size_t task) { return folder.add(name_of(task)).string(); }, {}, bad_rows);
  folder.commit();
  return rows;
}

Bytes answer_for_predict(Context& context, const std::string& work, ByteView shared, const ShardTask& task,
                         WorkerTable& table, Dataset* split) {
  if (work == kKeptFieldsWork)
    return encode(table.table().kept_fields(deserialise<std::vector<std::string>>(shared), false, 1));
  const Reservation model_memory = context.budget().reserve(2 * shared.size(), "the model");
  const auto orders = deserialise<Orders>(shared);
  const PredictionColumns columns(*orders.model, orders.extras, orders.is_typed);
  const auto schema = arrow::schema(columns.after(decode(orders.kept_schema)->schema()->fields()));
  RowMarks side_marks(context);
  if (split != nullptr) mark_side(*split, orders.rows, side_marks);

  Predicted result;
  Reservation message_memory;
  const InMemory caller{.take_rows = [&](ArrowArrayStream* rows) {
    result.stream = encode(*check(arrow::ImportRecordBatchReader(rows)));
    message_memory = context.budget().reserve(2 * result.stream.size(), "sending the predictions");
  }};
  TableWriter writer =
      task.output.empty() ? TableWriter(context, caller, schema) : TableWriter(context, task.output, schema, false);
  BadRowsFile bad_rows(context);
  DriftSample sample(context, table.table(), *orders.model, orders.max_priority);
  try {
    result.rows =
        write_rows(context, table.table(), reads_of(table.table(), task), split != nullptr ? side_marks : table.marks(),
                   columns.output(context, orders.keep, sample), writer, bad_rows);
  } catch (const NeedsText& clash) {
    throw Error(
        ErrorKind::kData, "type_conflict",
        formatted("[--keep]: {} does not have one type in all parts"_msg, quote(schema->field(clash.column)->name())),
        "Cast it to one.");
  }
  writer.commit();
  result.bad_rows = bad_rows.lines();
  result.bad_row_count = bad_rows.count();
  result.sample = sample.rows();
  return serialise(result);
}

}  // namespace headrace
