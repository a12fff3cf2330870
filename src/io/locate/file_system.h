// One interface for listing and looking up local and remote files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/source/source.h"

namespace headrace {

/// The folders and files at a location, on this machine or on a server. Failures throw an Error.
class FileSystem {
 public:
  FileSystem(const Context& context, const std::string& location);

  /// Returns the location's path within this file system.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_remote() const { return remote_.has_value(); }
  /// Returns `path` in a form that is safe to show in messages.
  [[nodiscard]] std::string name_of(const std::string& path) const;

  [[nodiscard]] std::optional<FolderItem> look_up(const std::string& path) const;
  [[nodiscard]] std::optional<FolderItem> find_file(const std::string& path) const;
  /// Whether `path` is a folder. It is also false if access is denied.
  [[nodiscard]] bool has_folder(const std::string& path) const;
  /// Returns what `folder` holds, sorted by path.
  [[nodiscard]] std::vector<FolderItem> children(const std::string& folder) const;
  /// Resolves symbolic links, so that each folder has one spelling and its parents are the real ones.
  [[nodiscard]] std::string canonical(const std::string& folder) const;

  /// Returns a source for `file`, which has not been observed yet.
  [[nodiscard]] Source source_of(const FolderItem& file) const;

 private:
  [[nodiscard]] std::vector<FolderItem> list_remote(const std::string& folder, size_t enough) const;

  const Context& context_;
  std::optional<RemotePath> remote_;
  std::string path_;
};

}  // namespace headrace
