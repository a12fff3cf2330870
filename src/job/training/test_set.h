#pragma once

#include "job/input.h"

namespace headrace {

/// Opens rows with the conventions that a model was trained with. If a column is missing and the model was trained on a
/// query, the error says so.
[[nodiscard]] std::unique_ptr<Input> open_for_model(Job& job, const ModelSpec& model, InputRequest request);

/// Returns a request for a model's inputs, its target and, if the files have them, its weights.
[[nodiscard]] ColumnRequest labelled_columns(const ModelSpec& model);

/// Labelled rows, read as a model's inputs. Throws if their labels do not match the model's.
struct TestSet {
  /// If `rows` is kAll, every row is a test row. Otherwise the rows are split as the model's training data was. `extra`
  /// names one more column to read, and the request may want others. If there are `chosen` marks, they take the place
  /// of the request's conditions.
  TestSet(Job& job, const ModelSpec& model, InputRequest request, RowChoice rows = RowChoice::kAll,
          const std::string& extra = "", const RowMarks* chosen = nullptr);

  void list_bad_rows(BadRowsFile& file) const;

  const InputRequest given_request;
  std::unique_ptr<Input> input;
  std::unique_ptr<Executor> executor;
  Dataset& dataset;
};

/// Returns the name of the first of the table's files that was among the model's training files.
[[nodiscard]] std::optional<std::string> known_file(const FileTable& table, const ModelSpec& model);
/// Whether a condition or the split may have left whole files out of the model's last training.
[[nodiscard]] bool may_have_left_out_files(const ModelSpec& model);
/// Works like `known_file`, but returns nothing if the model may have left out files.
[[nodiscard]] std::optional<std::string> trained_file(const FileTable& table, const ModelSpec& model);

/// Throws a usage Error unless --by can name this column.
void check_group_column(const FileTable& table, const std::string& name);

/// Marks the rows of one side as kIn, and all others as kOut.
void mark_side(Dataset& dataset, RowChoice rows, RowMarks& marks);

/// Opens the rows of --test, or returns null without that option. If there is both a query and DATA, the files go
/// through the query in place of DATA. Otherwise they must already have the query's columns. Throws if one is a copy of
/// a training file, unless `has_older_table_choices` (see TrainingPurpose).
[[nodiscard]] std::unique_ptr<TestSet> open_test_set(Job& job, const TrainOptions& options, const Input& training,
                                                     const ModelSpec& model, bool has_older_table_choices = false);

}  // namespace headrace
