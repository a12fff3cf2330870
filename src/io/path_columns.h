#pragma once

#include <map>

#include "io/source/source.h"
#include "io/text/column_profile.h"

namespace headrace {

/// Finds the types of the columns that `key=value` folders give.
class PathColumns {
 public:
  explicit PathColumns(const ReadOptions& options) : options_(options), nulls_(options) {}

  void add(const Source& source);
  /// `key` is in the path of a source that was added.
  [[nodiscard]] FileColumn column(const std::string& key) const;

 private:
  const ReadOptions& options_;
  const NullWords nulls_;
  std::map<std::string, ColumnProfile> profiles_;
};

/// The value of a key that the source's path has.
[[nodiscard]] const std::string& path_value(const Source& source, const std::string& key);

}  // namespace headrace
