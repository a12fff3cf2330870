#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include "engine/bad_rows.h"
#include "exec/tasks.h"
#include "headrace/engine.h"
#include "io/arrow_status.h"
#include "io/output/table_writer.h"
#include "model/predictor.h"
#include "runtime/ordered_sink.h"

namespace headrace {
namespace {

using Array = std::shared_ptr<arrow::Array>;

/// The most that a batch's kept columns should hold.
constexpr uint64_t kKeptBatchBytes = 2 * kMiB;

/// Predictions as Arrow columns.
class PredictionColumns {
 public:
  /// If `typed`, labels that were numbers or booleans come out as such, and otherwise as the text that they were.
  PredictionColumns(const Target& target, bool all_probabilities, bool typed) : target_(target) {
    const ColumnType type = typed || target.task == Task::kRegression ? target.column.type : ColumnType::kString;
    const bool spelled_as_boolean = std::ranges::all_of(
        target.labels, [](const std::string& label) { return lower(label) == "true" || lower(label) == "false"; });
    label_type_ = target.task == Task::kRegression || type == ColumnType::kFloat ? arrow::float64()
                  : type == ColumnType::kInteger &&
                          std::ranges::all_of(
                              target.keys, [](double key) { return key == std::floor(key) && std::abs(key) < 0x1p63; })
                      ? arrow::int64()
                  : type == ColumnType::kBoolean && spelled_as_boolean ? arrow::boolean()
                                                                       : arrow::utf8();
    fields_.push_back(arrow::field("prediction", label_type_));
    if (target.task != Task::kRegression) fields_.push_back(arrow::field("probability", arrow::float64()));
    for (const std::string& label : target.labels) {
      if (all_probabilities) fields_.push_back(arrow::field("probability_" + label, arrow::float64()));
      numbers_.push_back(std::strtod(label.c_str(), nullptr));
    }
  }

  [[nodiscard]] const arrow::FieldVector& fields() const { return fields_; }

  void append(const Predictions& predictions, std::vector<Array>& columns) const {
    if (target_.task != Task::kRegression) columns.push_back(labels(predictions.classes));
    columns.push_back(doubles(predictions.values));
    for (const std::vector<double>& probabilities : predictions.class_probabilities)
      columns.push_back(doubles(probabilities));
  }

 private:
  static Array doubles(const std::vector<double>& values) {
    arrow::DoubleBuilder builder;
    check(builder.AppendValues(values));
    return check(builder.Finish());
  }

  [[nodiscard]] Array labels(const std::vector<int32_t>& classes) const {
    const auto build = [&](auto builder, auto value) {
      check(builder.Reserve(std::ssize(classes)));
      for (const int32_t index : classes) check(builder.Append(value(index)));
      return check(builder.Finish());
    };
    switch (label_type_->id()) {
      case arrow::Type::INT64:
        return build(arrow::Int64Builder(), [&](int32_t i) { return static_cast<int64_t>(target_.keys[i]); });
      case arrow::Type::DOUBLE: return build(arrow::DoubleBuilder(), [&](int32_t i) { return numbers_[i]; });
      case arrow::Type::BOOL: return build(arrow::BooleanBuilder(), [&](int32_t i) { return target_.keys[i] != 0; });
      default: return build(arrow::StringBuilder(), [&](int32_t i) { return std::string_view(target_.labels[i]); });
    }
  }

  const Target& target_;
  std::shared_ptr<arrow::DataType> label_type_;
  arrow::FieldVector fields_;
  std::vector<double> numbers_;
};

struct Piece {
  std::optional<TableWriter::Piece> rows;
  std::string bad_row;
};

/// Writes every row's prediction, in input order, and returns the number of rows.
uint64_t write_predictions(Context& context, const FileTable& table, const Model& model, const PredictOptions& options,
                           const PredictionColumns& columns, TableWriter& writer, BadRowsFile& bad_rows) {
  const std::vector<ReadTask> tasks = read_tasks(table, context.pool().size());
  uint64_t reader_bytes = 0;
  double total_bytes = 0;
  for (const TableFile& file : table.files()) {
    reader_bytes = std::max(reader_bytes, file.reader_bytes);
    total_bytes += static_cast<double>(file.bytes);
  }
  const uint64_t output_row_bytes =
      (options.keep.empty() ? 0 : table.largest_row_bytes()) + 24 * columns.fields().size();
  const uint64_t worker_bytes = reader_bytes + Predictor::bytes(model) + 8 * kKeptBatchBytes;
  context.budget().expect_more(worker_bytes + 4 * kMiB);
  const Reservation least_backlog = context.budget().reserve(4 * kMiB, "writing the predictions");
  const Crew crew = context.budget().reserve_crew(worker_bytes, std::min<size_t>(context.pool().size(), tasks.size()),
                                                  "reading the data");
  const Reservation backlog = context.budget().reserve(
      std::min(context.budget().available() / 2, crew.count * 64 * kMiB), "writing the predictions");

  OrderedSink<Piece> sink(least_backlog.bytes() + backlog.bytes(), [&](const Piece& piece) {
    if (piece.rows) writer.write(*piece.rows);
    bad_rows.append(piece.bad_row, piece.rows ? 0 : 1);
  });
  std::atomic<uint64_t> rows = 0;
  context.begin("predicting", total_bytes);
  context.pool().for_each(tasks.size(), crew.count, [&](size_t t, unsigned) {
    sink.run(t, [&] {
      const TableFile& file = table.files()[tasks[t].file];
      const auto reader = table.open(tasks[t].file, options.keep, [&](const BadRow& row) {
        sink.push(t, {std::nullopt, bad_rows.line(file.name, row)}, row.text.size() + kKiB);
      });
      Predictor predictor(context.kernels(), model, file.columns->schema, options.all_probabilities);
      Batch batch(file.columns->schema);
      const size_t step = std::clamp<size_t>(kKeptBatchBytes / output_row_bytes, 1, batch_rows(file.columns->width));
      for (size_t p = tasks[t].first; p < tasks[t].end && reader->start(p); ++p) {
        while (reader->read(batch, step)) {
          std::vector<Array> arrays = reader->take_kept();
          columns.append(predictor.predict(batch), arrays);
          TableWriter::Piece piece = writer.encode(std::move(arrays));
          const uint64_t bytes = piece.bytes + kKiB;
          sink.push(t, {std::move(piece), ""}, bytes);
          rows += batch.rows;
          context.advance(0, batch.rows);
        }
        if (file.partitions > 0)
          context.advance(static_cast<double>(file.bytes) / static_cast<double>(file.partitions), 0);
      }
      if (file.partitions == 0) context.advance(static_cast<double>(file.bytes), 0);
      reader->check_unchanged();
    });
  });
  return rows;
}

/// The kept columns, and then the predictions'.
arrow::FieldVector output_fields(const FileTable& table, const PredictOptions& options,
                                 const PredictionColumns& columns) {
  arrow::FieldVector fields = table.kept_fields(options.keep);
  fields.insert(fields.end(), columns.fields().begin(), columns.fields().end());
  std::set<std::string> names;
  for (const auto& field : fields) {
    if (names.insert(field->name()).second) continue;
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("--keep: the output would have two columns called {}", quote(field->name())),
                "Leave it out of --keep, or rename it in the data.");
  }
  return fields;
}

PredictResult run_predict(const PredictOptions& options, const Observer& observer) {
  const bool is_parquet = TableWriter::is_parquet(options.output);
  std::vector<std::string> locations = options.data;
  locations.insert(locations.end(), {options.model, options.output});
  Job job(options.run, observer, locations, /*uses_cache=*/false);
  Context& context = job.context;
  const LoadedModel loaded = load_model(context, options.model);
  const Model& model = loaded.model;
  ReadOptions read = model.conventions.under(options.read);
  read.skip_blank_rows = read.skip_blank_rows.value_or(false);
  const FileTable table(context, job.store, options.data, read, {.wanted = model.transforms.inputs},
                        TableUse::kStreamed);
  table.check_not_among_files(options.output);
  const PredictionColumns columns(model.target, options.all_probabilities, is_parquet);
  arrow::FieldVector fields = output_fields(table, options, columns);
  const Reservation writing = context.budget().reserve(is_parquet ? TableWriter::kBytes : 0, "writing the predictions");

  PredictResult result{model.target_report(), model.report(display_name(options.model)), display_name(options.output)};
  while (true) {
    try {
      TableWriter writer(context, options.output, arrow::schema(fields), options.raw_csv);
      BadRowsFile bad_rows(context, read, options.output);
      result.rows = context.timed(
          "predict", [&] { return write_predictions(context, table, model, options, columns, writer, bad_rows); });
      result.skipped_rows = bad_rows.count();
      bad_rows.commit();
      context.timed("save", [&] { writer.commit(); });
      break;
    } catch (const NeedsText& late) {
      // A kept column's first rows suggested too narrow a type. That is rare enough to start again for.
      auto& field = fields.at(late.column);
      field = field->WithType(field->type()->id() == arrow::Type::INT64 ? arrow::float64() : arrow::utf8());
    }
  }
  result.run = job.report();
  return result;
}

}  // namespace

PredictResult predict(const PredictOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_predict(options, observer); });
}

}  // namespace headrace
