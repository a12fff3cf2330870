#include "job/training/test_set.h"

#include "base/text.h"
#include "loss/labels.h"

namespace headrace {
namespace {

/// Returns what training was given as --types.
std::map<std::string, std::string> given_types(const TrainingRecord& record) {
  std::map<std::string, std::string> types;
  if (!record.options.contains("types")) return types;
  for (const std::string& pair : split(record.options.at("types"), ',')) {
    const size_t sign = pair.rfind('=');
    if (sign != std::string::npos) types.emplace(pair.substr(0, sign), pair.substr(sign + 1));
  }
  return types;
}

/// Returns a request for all columns, read just as they were for training, since the split hashes every column.
ColumnRequest split_columns(const ModelSpec& model) {
  const SplitRule& split = model.record.split;
  ColumnRequest request{.wanted = model.record.schema, .rules = model.conventions.rules};
  for (auto& [name, rules] : request.rules) rules.expected = {};
  // An update reads the model's columns with the model's types, and infers none.
  if (model.record.updates == 0) request.training_types = given_types(model.record);
  for (const Column& column : model.record.schema) {
    const bool is_used = find_column(model.transforms.inputs, column.name) || column.name == split.target ||
                         column.name == split.weight || column.name == split.cuts.key || column.name == split.cuts.time;
    if (!is_used) request.unused.push_back(column.name);
  }
  return request;
}

InputRequest for_rows(InputRequest request, const ModelSpec& model, RowChoice rows, const std::string& extra) {
  const auto refuse = [](const std::string& message, const std::string& remedy) {
    throw Error(ErrorKind::kUsage, "bad_option", message, remedy);
  };
  const TrainingRecord& record = model.record;
  const ColumnRequest more = request.columns;
  const bool allows_unknown = more.allows_unknown;
  if (rows == RowChoice::kAll) {
    if (!request.test_where.empty())
      refuse("[--test-where] says which rows [--rows] means, and there is no [--rows]"_msg,
             "Pass [--rows test], or choose rows with [--where]."_msg);
    request.columns = labelled_columns(model);
  } else if (record.options.contains("test-where") && request.test_where.empty()) {
    refuse("[--rows]: the model's test rows were chosen by a condition, and SQL from a model file is never run"_msg,
           formatted("If you trust it, pass it again: [--test-where {}]"_msg,
                     printable(sql::literal(record.options.at("test-where")))));
  } else if (rows == RowChoice::kTest && !model.held_rows_out()) {
    refuse("[--rows test]: the model was trained on all rows of its files"_msg, "Score it on other files.");
  } else {
    request.columns = split_columns(model);
  }
  for (const Column& column : more.wanted.value_or(Schema())) {
    if (find_column(request.columns.wanted.value(), column.name)) continue;
    request.columns.want_if_present(column);
    if (more.rules.contains(column.name)) request.columns.rules[column.name] = more.rules.at(column.name);
    if (!allows_unknown && std::ranges::count(more.optional, column.name) == 0) request.columns.optional.pop_back();
  }
  request.columns.want_if_present({extra});
  request.columns.allows_unknown = allows_unknown;
  if (allows_unknown && rows == RowChoice::kAll) {
    for (const Column& input : model.transforms.inputs) request.columns.optional.push_back(input.name);
  }
  request.columns.consulted = {lower(model.target.column.name), lower(model.weight_column), lower(model.target.group)};
  return request;
}

SplitRule rule_for(const Table& table, const ModelSpec& model, RowChoice rows) {
  if (rows != RowChoice::kAll) return model.record.split;
  const bool weighted = !model.weight_column.empty() && find_column(table.schema(), model.weight_column);
  const Target& target = model.target;
  for (const auto& [name, role] : {std::pair(target.exposure, "exposure"), std::pair(target.group, "group")}) {
    if (name.empty() || find_column(table.schema(), name)) continue;
    throw Error(
        ErrorKind::kData, "missing_column", formatted("{} has no column {}", table.files().front().name, quote(name)),
        formatted("The model's scores need each row's {}. For predictions alone, use [`headrace predict`]."_msg, role));
  }
  return {.target = target.column.name,
          .weight = weighted ? model.weight_column : "",
          .test_share = 1,
          .exposure = target.exposure,
          .group = target.group};
}

}  // namespace

ColumnRequest labelled_columns(const ModelSpec& model) {
  ColumnRequest request{.wanted = model.transforms.inputs, .rules = model.input_rules()};
  Column label = model.target.column;
  // If the classes were numbers, the label column keeps this file's own type, so that an error can show any words in
  // it.
  if (has_classes(model.target.task) && label.type != ColumnType::kString) label.type = ColumnType::kNull;
  request.want_if_present(label);
  request.optional.clear();
  request.want_if_present({model.weight_column, ColumnType::kFloat});
  const std::optional<size_t> group =
      model.target.group.empty() ? std::nullopt : find_column(model.record.schema, model.target.group);
  request.want_if_present(group ? model.record.schema[*group] : Column{model.target.group});
  return request;
}

std::unique_ptr<Input> open_for_model(Job& job, const ModelSpec& model, InputRequest request) {
  const bool has_query = !request.query.sql.empty();
  if (!has_query && !request.read.types.empty()) {
    request.read.types.clear();
    job.context.warn("types_unused",
                     "[--types] is only for the tables of [--sql] here, since the model knows its columns' types"_msg);
  }
  request.read = model.conventions.under(request.read);
  if (request.columns.rules.empty()) request.columns.rules = model.input_rules();
  request.model_target = model.target.column.name;
  if (has_query) request.read.types.insert(model.query.types.begin(), model.query.types.end());
  try {
    return std::make_unique<Input>(job, std::move(request));
  } catch (const Error& error) {
    if (error.code() != "missing_column" || has_query || model.query.text.empty()) throw;
    throw Error(
        error.kind(), error.code(), error.marked(),
        "The model was trained on a query, which is never run from the model file. Pass it with [--sql] and [--table]."_msg);
  }
}

TestSet::TestSet(Job& job, const ModelSpec& model, InputRequest request, RowChoice rows, const std::string& extra,
                 const RowMarks* chosen)
    : given_request(request),
      input(open_for_model(job, model, for_rows(std::move(request), model, rows, extra))),
      executor(job.open_rows(input->table(), rule_for(input->table(), model, rows),
                             chosen != nullptr ? *chosen : input->marks())),
      dataset(executor->dataset()) {
  FileTable& table = input->table();
  table.remember(job.store);
  if (dataset.totals().rows.total() == 0 && dataset.marks().excluded_rows() > 0)
    throw Error(ErrorKind::kData, "no_rows", "[--where] leaves none of the rows to score"_msg, "Check the condition.");
  const RowCounts& counts = dataset.totals().rows;
  const uint64_t chosen_rows = rows == RowChoice::kTrain ? counts.training() : counts.of(Side::kTest);
  if (counts.of(Side::kSkipped) < counts.total() && chosen_rows == 0)
    throw Error(ErrorKind::kData, "no_rows", "[--rows]: no row falls on that side of the model's split"_msg,
                "Give the files that it was trained on.");
  if (counts.of(Side::kSkipped) == counts.total()) {
    throw Error(
        ErrorKind::kData, "no_labels",
        formatted("{}, column {}: no row has a label", table.files().front().name, quote(model.target.column.name)),
        "Scores need the true labels. For rows without them, use [`headrace predict`]."_msg);
  }
  if (!model.target.is_supervised()) return;
  const LabelColumn labels{table, find_column(table.schema(), model.target.column.name).value(), dataset.summary()};
  SplitRule rule = dataset.rule();
  rule.adjustments.label_aliases.merge(match_spellings(labels, model.target.classes()));
  if (rule != dataset.rule()) dataset.resplit(rule);
  if (!model.is_loss_inferred) check_label_range(*model.loss, labels);
  check_test_labels(job.context, model.target, labels, rows == RowChoice::kAll);
}

std::optional<std::string> known_file(const FileTable& table, const ModelSpec& model) {
  const std::vector<Digest> contents = table.contents();
  for (size_t f = 0; f < table.files().size(); ++f) {
    if (std::ranges::binary_search(model.record.files, contents[f])) return table.files()[f].name;
  }
  return std::nullopt;
}

bool may_have_left_out_files(const ModelSpec& model) {
  const TrainingRecord& record = model.record;
  return record.options.contains("where") || record.options.contains("test-where") ||
         (model.held_rows_out() && record.files.size() > 1 && record.split.cuts != SplitCuts());
}

std::optional<std::string> trained_file(const FileTable& table, const ModelSpec& model) {
  return may_have_left_out_files(model) ? std::nullopt : known_file(table, model);
}

void check_group_column(const FileTable& table, const std::string& name) {
  // For an unknown name, the error suggests from all of the files' columns.
  const Schema searched = find_column(table.schema(), name) ? table.schema() : table.all_columns();
  if (kind_of(searched[require_column(searched, name, "[--by]"_msg)].type) != CellKind::kSparse) return;
  throw Error(ErrorKind::kUsage, "bad_option", formatted("[--by]: {} has several values in each row"_msg, quote(name)),
              "Name a column of labels or numbers.");
}

void TestSet::list_bad_rows(BadRowsFile& file) const {
  input->list_bad_rows(file);
  file.append_from(input->table(), dataset.partitions_with_bad_rows());
}

void mark_side(Dataset& dataset, RowChoice rows, RowMarks& marks) {
  marks.copy_excluded(dataset.marks());
  for (uint32_t index = 0; index < dataset.partitions().size(); ++index) {
    const OpenPartition open = std::move(dataset.open({&index, 1})[0]);
    std::vector<Mark> chosen(open.split.stats.rows.total());
    for (size_t r = 0; r < chosen.size(); ++r) {
      const Side side = open.split.side(r);
      const bool is_chosen = rows == RowChoice::kTest ? side == Side::kTest : is_training(side);
      chosen[r] = is_chosen ? Mark::kIn : Mark::kOut;
    }
    marks.set(open.partition->file, open.partition->index, chosen);
  }
}

std::unique_ptr<TestSet> open_test_set(Job& job, const TrainOptions& options, const Input& training,
                                       const ModelSpec& model, bool has_older_table_choices) {
  if (options.test.empty()) return nullptr;
  const bool is_queried = !options.query.sql.empty() && !options.data.empty();
  ReadOptions read = options.read;
  read.types.clear();
  auto test = std::make_unique<TestSet>(
      job, model,
      InputRequest{.data = options.test,
                   .query = is_queried ? options.query : QueryOptions{.where = options.query.where},
                   .read = read});
  if (const std::optional<std::string> shared = test->input->data_table().first_duplicate_of(training.data_table());
      shared && !has_older_table_choices) {
    throw Error(ErrorKind::kUsage, "test_is_training",
                formatted("[--test]: {} has the same contents as a training file, so its scores would be too good"_msg,
                          *shared),
                "Leave that copy out of the training data.");
  }
  return test;
}

}  // namespace headrace
