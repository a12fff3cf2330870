#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <nlohmann/json.hpp>

#include "commands/make_command.h"
#include "headrace/engine.h"
#include "io/output/arrays.h"
#include "io/output/table_writer.h"
#include "job/training/test_set.h"
#include "job/training/training_data.h"
#include "prep/vocabulary_texts.h"
#include "runtime/output_folder.h"
#include "scan/scan.h"

namespace headrace {
namespace {

void add_prepare_options(OptionList& list, PrepareOptions& options) {
  add_data_argument(list, options.data);
  list.path("output", "DIR", options.output, "The folder for train.parquet and test.parquet");
  add_target(list, options);
  add_query(list, options.query);
  add_split(list, options);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

using Array = std::shared_ptr<arrow::Array>;
using Json = nlohmann::ordered_json;

template <class Builder>
Array array_of(const auto* values, size_t rows) {
  return number_array<Builder>(rows, [&](size_t r) { return values[r]; });
}

Array map_array(const SparseCell* cells, size_t rows) {
  const auto slots = std::make_shared<arrow::Int32Builder>();
  const auto values = std::make_shared<arrow::FloatBuilder>();
  arrow::MapBuilder builder(arrow::system_memory_pool(), slots, values);
  for (const SparseCell& cell : std::span(cells, rows)) {
    check(builder.Append());
    std::map<uint32_t, float> sums;  // Hashed names may share a slot.
    for (const SparseValue& item : cell) sums[item.hash] += item.value;
    for (const auto& [slot, value] : sums) {
      check(slots->Append(static_cast<int32_t>(slot)));
      check(values->Append(value));
    }
  }
  return check(builder.Finish());
}

/// Turns features into Arrow columns: the dense, categorical and sparse features, then the label and any weight.
class FeatureColumns {
 public:
  FeatureColumns(const ModelSpec& model, const Dataset& dataset) : model_(model), shape_(model.transforms.shape()) {
    const Transforms& transforms = model.transforms;
    taken_ = {model.target.column.name, model.weight_column};
    const FeatureNames names = transforms.feature_names();
    for (const std::string& name : names.dense) add(name, arrow::float32(), {{"kind", "number"}});
    for (size_t i = 0; i < names.tables.size(); ++i) {
      const CategoryFeature& feature = transforms.categories[i];
      Json about{{"kind", "category"}, {"codes", feature.slots}};
      const size_t column = find_column(dataset.table().schema(), transforms.inputs[feature.input].name).value();
      const std::vector<std::string> texts = vocabulary_texts(transforms, feature, dataset.summary(), column);
      for (size_t k = 0; k < texts.size(); ++k) {
        if (!texts[k].empty()) about["values"][std::to_string(kFirstKnownSlot + k)] = texts[k];
      }
      add(names.tables[i], arrow::int32(), about);
    }
    for (size_t i = 0; i < names.sparse.size(); ++i)
      add(names.sparse[i], arrow::map(arrow::int32(), arrow::float32()),
          {{"kind", "sparse"}, {"codes", shape_.sparse[i]}});
    fields_.push_back(
        arrow::field(model.target.column.name, !has_classes(model.target.task) ? arrow::float32() : arrow::int32()));
    if (!model.weight_column.empty()) fields_.push_back(arrow::field(model.weight_column, arrow::float32()));
  }

  [[nodiscard]] const arrow::FieldVector& fields() const { return fields_; }

  [[nodiscard]] std::string description() const {
    const Json json{{"target", model_.target.column.name}, {"classes", model_.target.labels}, {"features", features_}};
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  }

  [[nodiscard]] std::vector<Array> arrays(const Features& rows) const {
    std::vector<Array> arrays;
    for (size_t i = 0; i < shape_.dense; ++i)
      arrays.push_back(array_of<arrow::FloatBuilder>(rows.dense_column(i), rows.rows));
    for (size_t i = 0; i < shape_.tables.size(); ++i)
      arrays.push_back(array_of<arrow::Int32Builder>(rows.slot_column(i), rows.rows));
    for (size_t i = 0; i < shape_.sparse.size(); ++i) arrays.push_back(map_array(rows.sparse_column(i), rows.rows));
    arrays.push_back(!has_classes(model_.target.task) ? array_of<arrow::FloatBuilder>(rows.labels, rows.rows)
                                                      : array_of<arrow::Int32Builder>(rows.labels, rows.rows));
    if (!model_.weight_column.empty()) arrays.push_back(array_of<arrow::FloatBuilder>(rows.weights, rows.rows));
    return arrays;
  }

 private:
  void add(std::string name, const std::shared_ptr<arrow::DataType>& type, const Json& about) {
    while (!taken_.insert(name).second) name += '_';
    fields_.push_back(arrow::field(name, type));
    features_[name] = about;
  }

  const ModelSpec& model_;
  const FeatureShape shape_;
  std::set<std::string> taken_;
  arrow::FieldVector fields_;
  Json features_;
};

uint64_t write_side(Context& context, Dataset& dataset, const ModelSpec& model, const FeatureColumns& columns,
                    bool is_test, const Path& path) {
  Target unscaled = model.target;
  unscaled.mean = 0;
  unscaled.scale = 1;
  const Reservation memory = context.budget().reserve(
      8 * kMiB + 8 * dataset.totals().max_sparse_values * sizeof(SparseValue), "writing the rows");
  TableWriter writer(context, path, arrow::schema(columns.fields()), false);
  Scan scan(context, dataset, model.transforms, {&unscaled, dataset.rule().weight, 1});
  const size_t step = batch_rows(columns.fields().size());
  const size_t sparse_columns = model.transforms.sparse.size();
  uint64_t rows = 0;
  const auto write = [&](const Features& window, uint64_t) {
    for (size_t first = 0, count = 0; first < window.rows; first += count) {
      count = window.rows_within(first, step, sparse_columns, kMaxBlockValues);
      writer.write(writer.encode(columns.arrays(window.slice(first, count))));
    }
    rows += window.rows;
  };
  if (is_test) {
    scan.run_test_rows(write);
  } else {
    scan.run({"writing", TrainingRows::kAll, std::nullopt}, 0, write);
  }
  writer.commit();
  return rows;
}

PrepareResult run_prepare(const PrepareOptions& options, const Observer& observer) {
  check_split_options(options);
  refuse_cluster(options.run, "prepare", "Leave out [--scheduler]."_msg);
  if (options.output.empty())
    throw Error(ErrorKind::kUsage, "missing_option", "prepare needs a folder to write to", "Pass [-o DIR]."_msg);
  Job job(options.run, observer, files_of(options));
  Context& context = job.context;
  OutputFolder folder(options.output);
  TrainingData data(job, options, {.settings = {.transforms = {.hashed_slots = 1U << 22}}});
  const ModelSpec model = context.timed("prepare", [&] { return data.prepare_model().spec; });
  BadRowsFile bad_rows(context, options.read, options.output);
  data.list_bad_rows(bad_rows);
  const std::unique_ptr<TestSet> test = open_test_set(job, options, data.input(), model);
  if (test) test->list_bad_rows(bad_rows);
  Dataset& test_rows = test ? test->dataset : data.dataset();

  const FeatureColumns columns(model, data.dataset());
  PrepareResult result{
      .target = model.target_report(), .output = printable(options.output), .query = data.input().query_report()};
  context.timed("save", [&] {
    result.train_rows = write_side(context, data.dataset(), model, columns, false, folder.add("train.parquet"));
    if (test_rows.totals().rows.of(Side::kTest) > 0)
      result.test_rows = write_side(context, test_rows, model, columns, true, folder.add("test.parquet"));
    Destination description(context, folder.add("_features.json"));
    description.append(columns.description());
    description.commit();
    bad_rows.commit();
    folder.commit();
  });
  for (const auto& field : columns.fields()) result.columns.push_back(field->name());
  result.skipped_rows = data.dataset().skipped_rows() + (test ? test_rows.skipped_rows() : 0) + bad_rows.count();
  result.cache = job.cache_report({&data.dataset(), test ? &test_rows : nullptr});
  result.table = data.report();
  result.run = job.report();
  return result;
}

}  // namespace

PrepareResult prepare(const PrepareOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_prepare(options, observer); });
}

Command prepare_command() {
  return make_command({.name = "prepare",
                       .summary = "Write split and transformed rows as Parquet, for other trainers",
                       .example = "headrace prepare sales/ --target churned -o prepared/"},
                      add_prepare_options, prepare);
}

}  // namespace headrace
