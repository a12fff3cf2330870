#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include "engine/row_output.h"
#include "engine/test_set.h"
#include "headrace/engine.h"
#include "io/arrow_status.h"
#include "io/output/table_writer.h"
#include "model/predictor.h"

namespace headrace {
namespace {

using Array = std::shared_ptr<arrow::Array>;

/// Predictions as Arrow columns.
class PredictionColumns {
 public:
  /// If `typed`, labels that were numbers or booleans come out as such, and otherwise as the text that they were.
  PredictionColumns(const Model& model, bool all_probabilities, bool typed) : target_(model.target) {
    const Target& target = model.target;
    const ColumnType type = typed ? target.column.type : ColumnType::kString;
    const bool spelled_as_boolean = std::ranges::all_of(
        target.labels, [](const std::string& label) { return lower(label) == "true" || lower(label) == "false"; });
    label_type_ = type == ColumnType::kFloat ? arrow::float64()
                  : type == ColumnType::kInteger &&
                          std::ranges::all_of(
                              target.keys, [](double key) { return key == std::floor(key) && std::abs(key) < 0x1p63; })
                      ? arrow::int64()
                  : type == ColumnType::kBoolean && spelled_as_boolean ? arrow::boolean()
                                                                       : arrow::utf8();
    if (!target.labels.empty()) fields_.push_back(arrow::field("prediction", label_type_));
    if (target.task == Task::kClustering) fields_.push_back(arrow::field("cluster", arrow::int64()));
    for (const std::string& name : Predictor::number_names(model, all_probabilities))
      fields_.push_back(arrow::field(name, arrow::float64()));
    for (const std::string& label : target.labels) numbers_.push_back(std::strtod(label.c_str(), nullptr));
  }

  [[nodiscard]] const arrow::FieldVector& fields() const { return fields_; }

  void append(const Predictions& predictions, std::vector<Array>& columns) const {
    if (fields_.size() > predictions.numbers.size()) columns.push_back(labels(predictions.classes));
    for (const std::vector<double>& numbers : predictions.numbers) columns.push_back(doubles(numbers));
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
    if (target_.task == Task::kClustering) return build(arrow::Int64Builder(), [](int32_t i) { return int64_t{i}; });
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
  std::vector<std::string> locations = locations_of(options.data, options.query);
  locations.insert(locations.end(), {options.model, options.output});
  Job job(options.run, observer, locations,
          /*uses_cache=*/!options.query.sql.empty() || !options.query.where.empty() || options.rows != RowChoice::kAll);
  Context& context = job.context;
  const LoadedModel loaded = load_model(context, options.model);
  const Model& model = loaded.model;
  ReadOptions read = options.read;
  read.skip_blank_rows = read.skip_blank_rows.value_or(!options.query.sql.empty() || options.rows != RowChoice::kAll);
  InputRequest request{options.data,      options.query, options.test_where, read, {.wanted = model.transforms.inputs},
                       TableUse::kCached, options.output};
  std::unique_ptr<Input> input;
  RowMarks side_marks(context);
  const bool sides = options.rows != RowChoice::kAll || !options.test_where.empty();
  if (sides) {
    TestSet split(job, model, std::move(request), options.rows);
    split.mark_side(options.rows, side_marks);
    input = std::move(split.input);
  } else {
    request.use = TableUse::kStreamed;
    input = open_for_model(job, model, std::move(request));
  }
  const FileTable& table = input->table();
  const PredictionColumns columns(model, options.all_probabilities, is_parquet);
  arrow::FieldVector fields = output_fields(table, options, columns);
  const Reservation writing = context.budget().reserve(is_parquet ? TableWriter::kBytes : 0, "writing the predictions");

  const RowOutput output{
      "predicting", options.keep, columns.fields().size(), Predictor::bytes(model), [&](const TableFile& file) {
        return
            [&columns, predictor = std::make_shared<Predictor>(context.kernels(), model, file.columns->schema,
                                                               options.all_probabilities)](
                const Batch& batch, RowOutput::Arrays& arrays) { columns.append(predictor->predict(batch), arrays); };
      }};

  PredictResult result{model.target_report(), model.report(display_name(options.model)), display_name(options.output)};
  while (true) {
    try {
      TableWriter writer(context, options.output, arrow::schema(fields), options.raw_csv);
      BadRowsFile bad_rows(context, read, options.output);
      input->list_bad_rows(bad_rows);
      result.rows = context.timed("predict", [&] {
        return write_rows(context, table, sides ? side_marks : input->marks(), output, writer, bad_rows);
      });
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
  result.query = input->query_report();
  result.run = job.report();
  return result;
}

}  // namespace

PredictResult predict(const PredictOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_predict(options, observer); });
}

}  // namespace headrace
