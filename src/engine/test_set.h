#pragma once

#include "engine/input.h"

namespace headrace {

/// Opens rows to be read as `wanted` columns of a model, and says so if the model was trained on a query.
[[nodiscard]] std::unique_ptr<Input> open_for_model(Job& job, const Model& model, InputRequest request);

/// Rows that are all test rows, read as a model's inputs. Throws if their labels do not match the model's.
struct TestSet {
  TestSet(Job& job, const std::vector<std::string>& data, const QueryOptions& query, const ReadOptions& read,
          const Model& model, const std::string& output = "");

  void list_bad_rows(BadRowsFile& file) const;

  std::unique_ptr<Input> input;
  Dataset dataset;
};

/// The rows of --test. They go through the query in the place of DATA if there is both, and otherwise are taken as
/// joined.
[[nodiscard]] std::unique_ptr<TestSet> open_test_set(Job& job, const TrainOptions& options, const Input& training,
                                                     const Model& model);

}  // namespace headrace
