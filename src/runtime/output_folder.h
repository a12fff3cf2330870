#pragma once

#include <optional>

#include "runtime/work_folder.h"

namespace headrace {

/// A folder of files that the user asked for. It appears whole, at `commit`, or not at all. It replaces an earlier
/// folder only if that is empty, or holds nothing but what headrace wrote there. Failures throw an Error.
class OutputFolder {
 public:
  explicit OutputFolder(const std::string& location);

  /// Where to write the file that will be at `name` in the folder. Its parent folders are made.
  [[nodiscard]] Path add(const Path& name);
  /// Writes a small file.
  void add_text(const Path& name, std::string_view text);
  void commit();
  [[nodiscard]] Error write_failure(std::string_view reason) const;

 private:
  void check_replaceable() const;

  const std::string location_;
  Path path_;
  std::optional<WorkFolder> work_;
  std::vector<Path> names_;
};

}  // namespace headrace
