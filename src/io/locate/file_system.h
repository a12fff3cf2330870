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

  /// The location's own path here.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_remote() const { return remote_.has_value(); }
  /// Safe to show.
  [[nodiscard]] std::string name_of(const std::string& path) const;

  [[nodiscard]] std::optional<FolderItem> look_up(const std::string& path) const;
  [[nodiscard]] std::optional<FolderItem> find_file(const std::string& path) const;
  /// False also for one that may not be looked at.
  [[nodiscard]] bool has_folder(const std::string& path) const;
  /// Sorted by path.
  [[nodiscard]] std::vector<FolderItem> children(const std::string& folder) const;
  /// One spelling for each folder, whose parents are its true ones.
  [[nodiscard]] std::string canonical(const std::string& folder) const;

  /// It has yet to be observed.
  [[nodiscard]] Source source_of(const FolderItem& file) const;

 private:
  [[nodiscard]] std::vector<FolderItem> list_remote(const std::string& folder, size_t enough) const;

  const Context& context_;
  std::optional<RemotePath> remote_;
  std::string path_;
};

}  // namespace headrace
