// Where the served models lie.
#pragma once

#include <map>

#include "model/model.h"
#include "runtime/os/file.h"

namespace headrace::serve {

/// A name and a version.
using ModelKey = std::pair<std::string, uint64_t>;

struct ModelFiles {
  std::map<ModelKey, Path> paths;
  std::vector<std::string> clashes;  ///< A message for each file that an earlier one hides.
  bool is_complete = true;           ///< Every folder could be listed.
};

/// A file that was named, which counts whether or not it exists, or a folder of NAME.hrm and NAME/VERSION/model.hrm.
struct ModelSource {
  Path path;
  bool is_folder = false;
};

/// Throws a usage Error for a location that is neither.
[[nodiscard]] std::vector<ModelSource> model_sources(const std::vector<std::string>& locations);
[[nodiscard]] ModelFiles find_model_files(const std::vector<ModelSource>& sources);
[[nodiscard]] std::optional<uint64_t> parse_version(std::string_view text);

/// Reading a model takes up to this many times the size of its file.
inline constexpr uint64_t kReadingExpansion = 3;
/// Reads the parts that predicting needs from a file of `size` bytes. Throws an Error that names `name` if it is
/// damaged.
[[nodiscard]] ModelHandle read_served_model(const File& file, uint64_t size, const std::string& name);

/// Changes whenever a model's file does, even within one tick of the file system's clock.
struct FileIdentity {
  FileStamp stamp;
  Digest checksum;

  /// None if it is not there, or is no regular file.
  [[nodiscard]] static std::optional<FileIdentity> of(const Path& path);
  bool operator==(const FileIdentity&) const = default;
};

}  // namespace headrace::serve
