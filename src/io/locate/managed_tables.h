#pragma once

#include <map>
#include <memory>
#include <string>

#include "io/locate/delta_log.h"

namespace headrace {

/// Delta, Iceberg and Hudi tables keep files that have been replaced, and only their logs say which. This finds whether
/// a folder lies in such a table, however it was reached.
class ManagedTables {
 public:
  /// A folder's place in a Delta table.
  struct Place {
    const DeltaSnapshot* table = nullptr;  ///< Null if it is in none.
    std::string prefix;  ///< The folder's path below the table's, with a last slash unless it is empty.
  };

  explicit ManagedTables(const Context& context) : context_(context) {}

  /// Throws for a folder of an Iceberg or Hudi table, which are not read.
  [[nodiscard]] Place place_of(const FileSystem& files, const std::string& folder);
  /// Spares `place_of` from asking a server what a folder holds.
  void note_listing(const FileSystem& files, const std::string& folder, const std::vector<FolderItem>& items);

 private:
  [[nodiscard]] bool holds(const FileSystem& files, const std::string& folder, const std::string& name);
  [[nodiscard]] bool is_iceberg_table(const FileSystem& files, const std::string& folder);

  const Context& context_;
  // Each of these is by a folder's name.
  std::map<std::string, bool> is_present_;
  std::map<std::string, bool> is_iceberg_;
  std::map<std::string, DeltaSnapshot> snapshots_;
};

}  // namespace headrace
