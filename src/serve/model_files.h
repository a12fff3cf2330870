// Finding and reading the files of the served models.
#pragma once

#include <map>

#include "model/model.h"
#include "runtime/os/file.h"

namespace headrace::serve {

/// A model's name and version.
using ModelKey = std::pair<std::string, uint64_t>;

struct ModelFiles {
  std::map<ModelKey, Path> paths;
  std::vector<std::string> clashes;  ///< A message for each file that an earlier one hides.
  bool is_complete = true;           ///< Whether every folder could be listed.
};

/// A location of models: a folder of NAME.hrm and NAME/VERSION/model.hrm, or one file, which is listed even if it has
/// gone.
struct ModelSource {
  Path path;
  bool is_folder = false;
};

/// Throws a usage Error for a location that is neither a local file nor a folder.
[[nodiscard]] std::vector<ModelSource> model_sources(const std::vector<std::string>& locations);
[[nodiscard]] ModelFiles find_model_files(const std::vector<ModelSource>& sources);
[[nodiscard]] std::optional<uint64_t> parse_version(std::string_view text);

/// Reading a model takes up to this many times the size of its file.
inline constexpr uint64_t kReadingExpansion = 3;
/// Reads the parts that predicting needs from a file of `size` bytes. Throws an Error that mentions `name` if the file
/// is damaged.
[[nodiscard]] ModelHandle read_served_model(const File& file, uint64_t size, const std::string& name);

/// A value that changes whenever a model's file does, even within one tick of the file system's clock.
struct FileIdentity {
  FileStamp stamp;
  Digest checksum;

  /// Returns nothing if `path` does not exist, or is not a regular file.
  [[nodiscard]] static std::optional<FileIdentity> of(const Path& path);
  bool operator==(const FileIdentity&) const = default;
};

}  // namespace headrace::serve
