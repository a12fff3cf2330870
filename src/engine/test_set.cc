#include "engine/test_set.h"

#include "base/text.h"

namespace headrace {
namespace {

ColumnRequest request_for(const Model& model) {
  Schema wanted = model.transforms.inputs;
  Column label = model.target.column;
  // Classes that were numbers keep this file's own type, so that words in their place can be shown as labels.
  if (model.target.task != Task::kRegression && label.type != ColumnType::kString) label.type = ColumnType::kNull;
  wanted.push_back(label);
  if (!model.weight_column.empty()) wanted.push_back({model.weight_column, ColumnType::kFloat});
  std::ranges::sort(wanted, {}, &Column::name);
  return {.wanted = wanted, .optional = {model.weight_column}};
}

SplitRule all_test(const Table& table, const Model& model) {
  const bool weighted = !model.weight_column.empty() && find_column(table.schema(), model.weight_column);
  return {.target = model.target.column.name, .weight = weighted ? model.weight_column : "", .test_share = 1};
}

}  // namespace

std::unique_ptr<Input> open_for_model(Job& job, const Model& model, InputRequest request) {
  const bool has_query = !request.query.sql.empty();
  if (!has_query && !request.read.types.empty()) {
    throw Error(ErrorKind::kUsage, "bad_option", "here, --types is for the tables of --sql",
                "Leave it out: the model knows its columns' types.");
  }
  request.read = model.conventions.under(request.read);
  if (has_query) request.read.types.insert(model.query.types.begin(), model.query.types.end());
  try {
    return std::make_unique<Input>(job, std::move(request));
  } catch (const Error& error) {
    if (error.code() != "missing_column" || has_query || model.query.text.empty()) throw;
    throw Error(
        error.kind(), error.code(), error.what(),
        "The model was trained on a query, which is never run from the model file. Pass it with --sql and --table.");
  }
}

TestSet::TestSet(Job& job, const std::vector<std::string>& data, const QueryOptions& query, const ReadOptions& read,
                 const Model& model, const std::string& output)
    : input(open_for_model(
          job, model, {.data = data, .query = query, .read = read, .columns = request_for(model), .output = output})),
      dataset(job.context, job.store, input->table(), all_test(input->table(), model), &input->marks()) {
  FileTable& table = input->table();
  table.remember(job.store);
  if (dataset.totals().rows.total() == 0 && input->marks().excluded_rows() > 0)
    throw Error(ErrorKind::kData, "no_rows", "--where leaves none of the rows to score", "Check the condition.");
  if (dataset.totals().rows.of(Side::kTest) == 0) {
    throw Error(
        ErrorKind::kData, "no_labels",
        formatted("{}, column {}: no row has a label", table.files().front().name, quote(model.target.column.name)),
        "Scores need the true labels. For rows without them, use `headrace predict`.");
  }
  check_test_labels(job.context, model.target, table, find_column(table.schema(), model.target.column.name).value(),
                    dataset.summary(), true);
}

void TestSet::list_bad_rows(BadRowsFile& file) const {
  input->list_bad_rows(file);
  file.append_from(input->table(), dataset.partitions_with_bad_rows());
}

std::unique_ptr<TestSet> open_test_set(Job& job, const TrainOptions& options, const Input& training,
                                       const Model& model) {
  if (options.test.empty()) return nullptr;
  const bool is_queried = !options.query.sql.empty() && !options.data.empty();
  ReadOptions read = options.read;
  read.types.clear();
  auto test = std::make_unique<TestSet>(job, options.test,
                                        is_queried ? options.query : QueryOptions{.where = options.query.where}, read,
                                        model, options.output);
  if (const std::optional<std::string> shared = test->input->table().first_copy_of(training.table()))
    job.context.warn("test_is_training",
                     formatted("{} is among the training files too, so the test scores are too good", *shared));
  return test;
}

}  // namespace headrace
