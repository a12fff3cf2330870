// Columns whose values come from a file's path, as in `year=2026/part-0.parquet`.
#pragma once

#include <map>
#include <set>

#include "io/source/source.h"
#include "io/text/column_profile.h"

namespace headrace {

/// Infers the types of the columns that `key=value` folders give.
class PathColumns {
 public:
  explicit PathColumns(const ReadOptions& options) : options_(options), known_(options) {}

  void add(const Source& source);
  /// Returns the column for `key`, which must be in the path of a source that was added.
  [[nodiscard]] FileColumn column(const std::string& key) const;

 private:
  const ReadOptions& options_;
  const KnownSpellings known_;
  std::map<std::string, ColumnProfile> profiles_;
  std::map<std::string, std::set<std::string>> types_;  ///< The declared SQL types of each key. "" means undeclared.
};

/// Returns the value of `key`, which must be in the source's path.
[[nodiscard]] const PathValue& path_value(const Source& source, const std::string& key);

}  // namespace headrace
