// Writes a query's result as a folder of Parquet files, partitioned by keys and by size.
#pragma once

#include "runtime/output_folder.h"
#include "sql/database.h"

namespace headrace::sql {

struct Partitioning {
  std::vector<std::string> keys;  ///< Columns that become `key=value` folders.
  uint64_t file_bytes = 0;
};

/// Writes a query's rows as Parquet files of equal size, each about `file_bytes` or less. Without keys, the rows keep
/// their order. Returns the number of rows and of files.
std::pair<uint64_t, uint64_t> write_partitions(Context& context, FileStore& files, Database& database,
                                               const std::string& query, const std::vector<ResultColumn>& columns,
                                               const Partitioning& partitioning, OutputFolder& folder);

}  // namespace headrace::sql
