// The driver's side of opening a table on a cluster. The driver lists the files, and the workers probe them.
#pragma once

#include "job/cluster/table_description.h"
#include "job/input.h"
#include "sql/conditions.h"

namespace headrace {

struct ClusterInput {
  TableDescription table;
  std::optional<QueryReport> query;
  std::string bad_rows;  ///< The bad rows of a query's tables, as lines of a BadRowsFile.
  uint64_t bad_row_count = 0;
};

/// Throws before any work starts if a worker cannot see a file, or if the query cannot run file by file.
[[nodiscard]] ClusterInput open_on_cluster(Job& job, sql::Database& database, sql::Conditions& conditions,
                                           const InputRequest& request);

/// Returns the worker that probes each of `files` files. If a file is a query's result, that worker has also made it.
[[nodiscard]] std::vector<std::string> probing_workers(Workers& workers, size_t files);

}  // namespace headrace
