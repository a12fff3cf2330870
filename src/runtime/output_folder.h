#pragma once

#include <optional>

#include "runtime/work_folder.h"

namespace headrace {

/// An output folder that appears whole at `commit`, or not at all. It replaces an earlier folder only if that folder is
/// empty or holds nothing but what headrace wrote there. Failures throw an Error.
class OutputFolder {
 public:
  explicit OutputFolder(const std::string& location);

  /// Returns the path at which to write the file that will be `name` in the folder, and creates its parent folders.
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
