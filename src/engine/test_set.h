#pragma once

#include "engine/job.h"

namespace headrace {

/// Files whose rows are all test rows, read as a model's inputs. Throws if their labels do not match the model's.
struct TestSet {
  TestSet(Job& job, const std::vector<std::string>& locations, const ReadOptions& options, const Model& model);

  FileTable table;
  Dataset dataset;
};

}  // namespace headrace
