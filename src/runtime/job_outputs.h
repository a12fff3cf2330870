#pragma once

#include <string>
#include <vector>

#include "runtime/os/file.h"

namespace headrace {

/// A file, a folder or an object that a job writes.
struct JobOutput {
  std::string option;  ///< Such as "-o".
  std::string name;    ///< As it may be shown. For a URL, that is without credentials or options.
  Path path;           ///< Empty for a URL, and `-` for standard output.
};

/// The one check that no output of a job replaces an input or another output. Its failures are usage Errors.
class JobOutputs {
 public:
  JobOutputs() = default;
  /// Throws if one of them would replace another.
  explicit JobOutputs(std::vector<JobOutput> outputs);

  /// Throws if an output would replace this input, unless it is the output of `allowed_option`. `name` and `path` are
  /// as in JobOutput.
  void check_input(const std::string& name, const Path& path, const std::string& allowed_option = "") const;

 private:
  /// Where a name leads, whatever its spelling.
  struct Place {
    Place(const std::string& name, const Path& path);

    [[nodiscard]] bool is_same_as(const Place& other) const;
    [[nodiscard]] bool holds(const Place& other) const;

    std::string location;  ///< Absolute and free of symbolic links, or a URL.
    std::optional<FileStamp> stamp;
  };

  std::vector<std::pair<JobOutput, Place>> outputs_;
};

}  // namespace headrace
