#pragma once

#include <map>
#include <set>

#include "io/source/source.h"
#include "io/text/column_profile.h"

namespace headrace {

/// Finds the types of the columns that `key=value` folders give.
class PathColumns {
 public:
  explicit PathColumns(const ReadOptions& options) : options_(options), known_(options) {}

  void add(const Source& source);
  /// `key` is in the path of a source that was added.
  [[nodiscard]] FileColumn column(const std::string& key) const;

 private:
  const ReadOptions& options_;
  const KnownSpellings known_;
  std::map<std::string, ColumnProfile> profiles_;
  std::map<std::string, std::set<std::string>> types_;  ///< By key, those that tables have declared, or "".
};

/// The value of a key that the source's path has.
[[nodiscard]] const PathValue& path_value(const Source& source, const std::string& key);

}  // namespace headrace
