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

TestSet::TestSet(Job& job, const std::vector<std::string>& locations, const ReadOptions& options, const Model& model)
    : table(job.context, job.store, locations, model.conventions.under(options), request_for(model), TableUse::kCached),
      dataset(job.context, job.store, table, all_test(table, model)) {
  table.remember(job.store);
  if (dataset.totals().rows.of(Side::kTest) == 0) {
    throw Error(
        ErrorKind::kData, "no_labels",
        formatted("{}, column {}: no row has a label", table.files().front().name, quote(model.target.column.name)),
        "Scores need the true labels. For rows without them, use `headrace predict`.");
  }
  check_test_labels(job.context, model.target, table, find_column(table.schema(), model.target.column.name).value(),
                    dataset.summary(), true);
}

}  // namespace headrace
