// The driver's side of opening a table on a cluster. It lists the files, and the workers look into them.
#pragma once

#include "job/cluster/table_description.h"
#include "job/input.h"
#include "sql/conditions.h"

namespace headrace {

struct ClusterInput {
  TableDescription table;
  std::optional<QueryReport> query;
  std::string bad_rows;  ///< Those of a query's tables, as BadRowsFile lists them.
  uint64_t bad_row_count = 0;
};

/// Throws before any work starts if a worker cannot see a file, or if the query cannot run file by file.
[[nodiscard]] ClusterInput open_on_cluster(Job& job, sql::Database& database, sql::Conditions& conditions,
                                           const InputRequest& request);

/// For each of that many files, the worker that probes it, and so has made it if it has to be made.
[[nodiscard]] std::vector<std::string> probing_workers(Workers& workers, size_t files);

}  // namespace headrace
