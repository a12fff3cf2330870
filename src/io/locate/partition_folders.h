// Reads and writes partition folders, which are named `key=value`, as in Hive and Spark.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/locate/file_system.h"

namespace headrace {

/// A folder's name carries no type, so headrace writes this file above the partition folders. It maps each key to the
/// SQL type of its values.
inline constexpr const char* kPartitionTypesFile = "_headrace_partitions.json";

using PartitionTypes = std::map<std::string, std::string>;

/// Returns the name of the folder for `value`, which is empty for a null.
[[nodiscard]] std::string partition_folder(const std::string& key, const std::optional<std::string>& value);
/// Returns the contents of a kPartitionTypesFile.
[[nodiscard]] std::string partition_types_text(const PartitionTypes& types);
/// Returns `type` if a folder's value can be cast to it, and otherwise VARCHAR. The result is safe to put in a query.
[[nodiscard]] std::string partition_type(const std::string& type);

/// Finds a file's partition values, from the `key=value` folders directly above it.
class PartitionFolders {
 public:
  PartitionFolders(const Context& context, const FileSystem& files) : context_(context), files_(files) {}

  [[nodiscard]] std::vector<PathValue> values_of(const std::string& path, bool looks_for_types);

 private:
  [[nodiscard]] PartitionTypes read_types(const std::string& root) const;

  const Context& context_;
  const FileSystem& files_;
  std::map<std::string, PartitionTypes> types_by_root_;
};

}  // namespace headrace
