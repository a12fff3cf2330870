// The check that a job's outputs overwrite neither its inputs nor each other.
#pragma once

#include <string>
#include <vector>

#include "runtime/os/file.h"

namespace headrace {

/// A file, a folder or an object that a job writes.
struct JobOutput {
  std::string option;  ///< The option that names the output, such as "-o".
  std::string name;    ///< The name for messages. A URL has no credentials or options here.
  Path path;           ///< The local path. It is empty for a URL, and `-` for standard output.
};

/// Checks that no output of a job replaces an input or another output. A failed check throws a usage Error.
class JobOutputs {
 public:
  JobOutputs() = default;
  /// Throws if one output would replace another.
  explicit JobOutputs(std::vector<JobOutput> outputs);

  /// Throws if an output would replace this input, unless it is the output of `allowed_option`. `name` and `path` are
  /// as in JobOutput.
  void check_input(const std::string& name, const Path& path, const std::string& allowed_option = "") const;

 private:
  /// The file, folder or object that a name refers to, however the name is spelled.
  struct Place {
    Place(const std::string& name, const Path& path);

    [[nodiscard]] bool is_same_as(const Place& other) const;
    [[nodiscard]] bool contains(const Place& other) const;

    std::string location;  ///< An absolute path without symbolic links, or a URL.
    std::optional<FileStamp> stamp;
  };

  std::vector<std::pair<JobOutput, Place>> outputs_;
};

}  // namespace headrace
