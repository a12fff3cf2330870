// Tables and models that a job takes from its caller's memory, or returns there, instead of using files.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

/// The stream type of Arrow's C stream interface.
struct ArrowArrayStream;

namespace headrace {

class Model;
/// A trained model. It never changes, so jobs on any threads can share it.
using ModelHandle = std::shared_ptr<const Model>;

struct LentTable {
  ArrowArrayStream* stream = nullptr;  ///< The job reads it to its end, and releases it.
  /// Whether the batches are views of memory that the caller holds anyway. Otherwise they count against the budget, and
  /// go to scratch space if they are many.
  bool is_resident = false;
  std::vector<std::string> files;  ///< The files that the stream is known to read. No output may replace them.
};

struct InMemory {
  // An option that takes a location can give one of these names instead.
  std::map<std::string, LentTable> tables;
  std::map<std::string, ModelHandle> models;

  /// If this is set, `predict` and `run_sql` pass their rows to it, and write no output. It may take over the stream.
  std::function<void(ArrowArrayStream*)> take_rows;
  /// Whether `take_rows` gets the rows piece by piece, starting with an empty piece, from any thread but one call at a
  /// time. Otherwise it gets them all at the end, and they must fit in the budget.
  bool streams_rows = false;
};

}  // namespace headrace
