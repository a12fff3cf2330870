#pragma once

#include <string>
#include <utility>
#include <vector>

#include "headrace/options.h"
#include "runtime/job_outputs.h"

namespace headrace {

/// The locations that a command's options name. Empty ones are passed over.
struct JobFiles {
  std::vector<std::string> inputs;
  std::vector<std::pair<std::string, std::string>> outputs;  ///< Each with the option that names it.
  std::string start_model;                                   ///< The one input that -o may replace.

  /// Adds DATA, and the tables, files and URLs that a query's options name.
  JobFiles& reads(const std::vector<std::string>& data, const QueryOptions& query);
  /// Adds -o, and the file of the rows that are skipped.
  JobFiles& writes(const std::string& output, const ReadOptions& read);
  JobFiles& writes_report(const std::string& report);

  [[nodiscard]] bool has_url() const;
};

[[nodiscard]] JobFiles files_of(const TrainOptions& options);

/// Adds the job file and the trace, and throws a usage Error if an output would replace an input or another output. The
/// result checks the inputs that are found later, in folders, globs and queries.
[[nodiscard]] JobOutputs checked_outputs(const JobFiles& files, const RunOptions& run);

/// Where skipped rows go: unless `read` names a file, beside `output`.
[[nodiscard]] std::string bad_rows_location(const ReadOptions& read, const std::string& output);

/// The text of a query or a job file, without a byte order mark. Throws a usage Error if it cannot be read.
[[nodiscard]] std::string read_small_text(const std::string& path);

}  // namespace headrace
