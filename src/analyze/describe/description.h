// Computes the result of `describe`: each column's statistics, the correlations, and warnings about the data.
#pragma once

#include "headrace/analysis.h"
#include "scan/block_source.h"

namespace headrace {

struct DescriptionRequest {
  std::vector<size_t> order;  ///< The columns' indices in the schema, in the order in which to show them.
  std::optional<size_t> target;
  bool has_all_columns = true;
  /// The text of categories, keyed by column and hash.
  using Names = std::map<std::pair<uint64_t, uint32_t>, std::string>;
  /// Fills in the text of those of the given categories that occur in the partition.
  std::function<void(size_t file, size_t partition, Names&)> find_names;
};

/// Reads the table and fills in `result`. Warns about each column that it flags.
void describe_table(BlockSource& source, const DescriptionRequest& request, DescribeResult& result);

}  // namespace headrace
