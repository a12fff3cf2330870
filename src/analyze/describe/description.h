#pragma once

#include "headrace/analysis.h"
#include "scan/block_source.h"

namespace headrace {

struct DescriptionRequest {
  std::vector<size_t> order;  ///< The places in the schema of the columns, as they are to be shown.
  std::optional<size_t> target;
  bool has_all_columns = true;
  /// Fills in the text of each category that it is given, by column and hash. Each occurs in the partition.
  using Names = std::map<std::pair<uint64_t, uint32_t>, std::string>;
  std::function<void(size_t file, size_t partition, Names&)> find_names;
};

/// Fills in all that `result` says of the rows, and warns of each flag.
void describe_table(BlockSource& source, const DescriptionRequest& request, DescribeResult& result);

}  // namespace headrace
