// Detects folders that belong to a Delta, Iceberg or Hudi table.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "io/locate/delta_log.h"

namespace headrace {

/// Finds whether a folder lies in a Delta, Iceberg or Hudi table, however the folder was reached. Such tables keep
/// files that have been replaced, and only their logs say which.
class ManagedTables {
 public:
  /// A folder's place in a Delta table.
  struct Place {
    const DeltaSnapshot* table = nullptr;  ///< Null if the folder is not in a Delta table.
    std::string prefix;  ///< The folder's path relative to the table's. It is empty or ends in a slash.
  };

  explicit ManagedTables(const Context& context) : context_(context) {}

  /// Returns the folder's place in a Delta table. Throws if it lies in an Iceberg or Hudi table, which are not
  /// supported.
  [[nodiscard]] Place place_of(const FileSystem& files, const std::string& folder);
  /// Records a remote folder's listing, so that `place_of` need not ask the server again.
  void note_listing(const FileSystem& files, const std::string& folder, const std::vector<FolderItem>& items);

 private:
  [[nodiscard]] bool holds(const FileSystem& files, const std::string& folder, const std::string& name);
  [[nodiscard]] bool is_iceberg_table(const FileSystem& files, const std::string& folder);

  const Context& context_;
  // These caches are keyed by a folder's name.
  std::map<std::string, bool> is_present_;
  std::map<std::string, bool> is_iceberg_;
  std::map<std::string, DeltaSnapshot> snapshots_;
};

}  // namespace headrace
