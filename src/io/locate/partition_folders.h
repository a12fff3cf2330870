// Folders named `key=value`, as Hive and Spark write them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/locate/file_system.h"

namespace headrace {

/// A name carries no type, so a table that headrace writes has this file above its folders. It maps each key to the SQL
/// type of its values.
inline constexpr const char* kPartitionTypesFile = "_headrace_partitions.json";

using PartitionTypes = std::map<std::string, std::string>;

/// The name of the folder for a value, or for a null.
[[nodiscard]] std::string partition_folder(const std::string& key, const std::optional<std::string>& value);
/// The contents of a kPartitionTypesFile.
[[nodiscard]] std::string partition_types_text(const PartitionTypes& types);
/// `type` if it is one that a folder's value can be cast to, and otherwise VARCHAR. So it is safe in a query.
[[nodiscard]] std::string partition_type(const std::string& type);

/// Finds the values that the folders directly above a file give it.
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
