#pragma once

#include <string>
#include <utility>
#include <vector>

#include "headrace/options.h"
#include "runtime/job_outputs.h"

namespace headrace {

/// The files and URLs that a command's options name. Empty locations are ignored.
struct JobFiles {
  std::vector<std::string> inputs;
  /// Pairs of an option and the location that it names.
  std::vector<std::pair<std::string, std::string>> outputs;
  std::string start_model;  ///< The one input that -o may replace.

  /// Adds DATA, and the tables, files and URLs that a query's options name.
  JobFiles& reads(const std::vector<std::string>& data, const QueryOptions& query);
  /// Adds -o and, under --bad-rows skip, the file of skipped rows.
  JobFiles& writes(const std::string& output, const ReadOptions& read);
  JobFiles& writes_report(const std::string& report);

  [[nodiscard]] bool has_url() const;
};

[[nodiscard]] JobFiles files_of(const TrainOptions& options);

/// Returns the job's outputs, including the trace. Throws a usage Error if one would replace an input, the job file or
/// another output. Use the result to check the inputs that are found later, in folders, globs and queries.
[[nodiscard]] JobOutputs checked_outputs(const JobFiles& files, const RunOptions& run);

/// Returns where skipped rows go: the file that `read` names, or else a file beside `output`.
[[nodiscard]] std::string bad_rows_location(const ReadOptions& read, const std::string& output);

/// Reads a query or a job file, and drops any byte order mark. Throws a usage Error if the file cannot be read.
[[nodiscard]] std::string read_small_text(const std::string& path);

}  // namespace headrace
