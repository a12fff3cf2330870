#pragma once

#include "job/input.h"

namespace headrace {

/// Opens rows to be read as `wanted` columns of a model, and says so if the model was trained on a query.
[[nodiscard]] std::unique_ptr<Input> open_for_model(Job& job, const ModelSpec& model, InputRequest request);

/// A model's inputs, its target, and its weights if the files have them.
[[nodiscard]] ColumnRequest labelled_columns(const ModelSpec& model);

/// Labelled rows, read as a model's inputs. Throws if their labels do not match the model's.
struct TestSet {
  /// For kAll, every row is a test row. Otherwise they are split as the model's training data was. `extra` names one
  /// more column to read.
  TestSet(Job& job, const ModelSpec& model, InputRequest request, RowChoice rows = RowChoice::kAll,
          const std::string& extra = "");

  void list_bad_rows(BadRowsFile& file) const;

  std::unique_ptr<Input> input;
  std::unique_ptr<Executor> executor;
  Dataset& dataset;
};

/// The name of the first of the table's files that was among the model's training files.
[[nodiscard]] std::optional<std::string> known_file(const FileTable& table, const ModelSpec& model);
/// The same, if the model was trained on rows from all over its files. Otherwise only the rows can tell.
[[nodiscard]] std::optional<std::string> trained_file(const FileTable& table, const ModelSpec& model);

/// Marks the rows of one side as kIn, and all others as kOut.
void mark_side(Dataset& dataset, RowChoice rows, RowMarks& marks);

/// The rows of --test. They go through the query in the place of DATA if there is both, and otherwise are taken as
/// joined. Throws if one is a copy of a training file, unless a checkpoint that was trained so is being resumed.
[[nodiscard]] std::unique_ptr<TestSet> open_test_set(Job& job, const TrainOptions& options, const Input& training,
                                                     const ModelSpec& model, bool resumes_format_2 = false);

}  // namespace headrace
